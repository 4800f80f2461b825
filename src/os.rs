//! The few system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;

pub fn thread_id() -> u32 {
    // SAFETY: gettid takes no argument.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// Whether the process is set-uid or the like.
pub fn is_privileged() -> bool {
    // SAFETY: getauxval only reads the process's auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

pub fn open_in(folder: Option<&File>, name: &OsStr, flags: c_int) -> io::Result<File> {
    let (folder, name) = (folder.map_or(libc::AT_FDCWD, File::as_raw_fd), CString::new(name.as_bytes())?);
    // SAFETY: the name is a C string, and a descriptor that is returned is new.
    unsafe {
        match libc::openat(folder, name.as_ptr(), flags | libc::O_CLOEXEC, 0o666) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
