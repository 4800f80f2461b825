//! Finds the preload library, and puts programs under it.

use anyhow::{Context, ensure};
use offblas_core::loader::Library;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const LIBRARY: &str = "liboffblas.so";

/// The preload library: beside this command, or in its installation's `lib` or `lib/offblas`.
pub fn library() -> anyhow::Result<PathBuf> {
    let command = env::current_exe().context("cannot tell where this command is")?;
    let folder = command.parent().unwrap_or(&command);
    let places = [".", "../lib", "../lib/offblas"];
    let found = places
        .iter()
        .find_map(|place| folder.join(place).join(LIBRARY).canonicalize().ok());
    found.with_context(|| {
        format!(
            "{LIBRARY} is neither in {0} nor in {0}/../lib[/offblas]",
            folder.display()
        )
    })
}

pub fn print_library() -> anyhow::Result<ExitCode> {
    std::io::stdout().write_all(&[library()?.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

pub fn preloaded(program: impl AsRef<OsStr>) -> anyhow::Result<Command> {
    let library = library()?;
    let text = library.to_string_lossy();
    ensure!(
        !text.contains([':', ';']),
        "the loader cannot read a path with a colon or semicolon; move {text}"
    );
    let mut command = Command::new(program);
    let entry = match library.parent() {
        // LD_PRELOAD is split at spaces, and the library path is not.
        Some(folder) if text.contains(' ') => {
            let mut path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            path.extend([
                if path.is_empty() { "" } else { ":" }.as_ref(),
                folder.as_os_str(),
            ]);
            command.env("LD_LIBRARY_PATH", path);
            LIBRARY.as_ref()
        }
        _ => library.as_os_str(),
    };
    command.env("LD_PRELOAD", preloads_with(entry));
    allow_sanitizer(&mut command);
    Ok(command)
}

/// The user's own preloads keep their precedence: a sanitizer must come first, and a wrapper of
/// `dgemm_` must see every call. Only a whole BLAS comes after `entry`, since it would pass no call
/// on.
fn preloads_with(entry: &OsStr) -> OsString {
    let own = env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut all: Vec<&[u8]> = own
        .as_bytes()
        .split(|byte| b": ".contains(byte))
        .filter(|name| !name.is_empty())
        .collect();
    // They are preloaded in this process too.
    let is_blas = |name: &&[u8]| {
        let library = Library::already_loaded(&String::from_utf8_lossy(name));
        library.is_some_and(|library| {
            ["lsame_", "isamax_", "ilaenv_"]
                .iter()
                .any(|helper| library.defines(helper))
        })
    };
    if !all.contains(&entry.as_bytes()) {
        all.insert(
            all.iter().position(is_blas).unwrap_or(all.len()),
            entry.as_bytes(),
        );
    }
    OsString::from_vec(all.join(&b':'))
}

pub fn traced<'a>(command: &'a mut Command, log: &Path) -> &'a mut Command {
    command
        .env("OFFBLAS_TRACE_LOG_ENABLED", "1")
        .env("OFFBLAS_LOGFILE", log)
}

/// A program that is built with AddressSanitizer refuses to start behind any preloaded library,
/// lest that replace the functions that it watches. Ours exports none of them. The user's own
/// options come later, so they win.
fn allow_sanitizer(command: &mut Command) {
    const VARIABLE: &str = "ASAN_OPTIONS";
    let mut options = OsString::from("verify_asan_link_order=0");
    if let Some(own) = env::var_os(VARIABLE) {
        options.push(":");
        options.push(own);
    }
    command.env(VARIABLE, options);
}

/// Has OpenBLAS's idle threads sleep after 2^26 clock ticks, or some 30 ms, unless the user has
/// chosen a time. They would spin 4 times as long, on cores that our threads need, or those of a
/// second OpenBLAS such as SciPy's beside NumPy's. Waking them can take 0.8 ms, so with a shorter
/// time a program could lose more than 3 %.
pub fn shorten_spinning(command: &mut Command) {
    const VARIABLE: &str = "OPENBLAS_THREAD_TIMEOUT";
    if env::var_os(VARIABLE).is_none() {
        command.env(VARIABLE, "26");
    }
}
