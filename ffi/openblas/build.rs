//! Links the static archive of the OpenBLAS that openblas-src has chosen, with its Fortran runtime.
#![allow(unsafe_code)]

use openblas_src as _;
use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

unsafe extern "C" {
    fn openblas_get_config() -> *const c_char;
}

/// openblas-src tells only the linker where the system's OpenBLAS is, so this asks the loader.
fn archive() -> PathBuf {
    // SAFETY: the address is a function's, for which the call fills in a file name.
    let library = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        assert!(libc::dladdr(openblas_get_config as *const _, &mut found) != 0, "OpenBLAS is not linked");
        CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned()
    };
    let archive = fs::canonicalize(&library).expect("the library's file").with_file_name("libopenblas.a");
    assert!(archive.exists(), "{} is missing; on Debian or Ubuntu, install libopenblas-dev", archive.display());
    archive
}

fn main() {
    assert_eq!(env::var("HOST"), env::var("TARGET"), "bundled-openblas takes this machine's own OpenBLAS");
    let (archive, out) = (archive(), PathBuf::from(env::var_os("OUT_DIR").expect("OUT_DIR")));
    println!("cargo::rerun-if-changed={}", archive.display());
    let mut link = Command::new("gfortran");
    link.args(["-shared", "-s", "-pthread", "-static-libgfortran", "-static-libgcc", "-Wl,--whole-archive"])
        .arg(archive);
    link.args(["-Wl,--no-whole-archive,--as-needed,--allow-multiple-definition", "-o"]).arg(out.join("openblas.so"));
    assert!(link.status().expect("running gfortran").success(), "gfortran could not link OpenBLAS");
}
