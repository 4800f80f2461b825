//! The driver's open files. A GPU context lasts until the last process has closed them.
#![allow(unsafe_code)]

use crate::os;
use std::ffi::{c_int, c_uint, c_void};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, RawFd};

/// Ample for a child that makes a few system calls.
const STACK_BYTES: usize = 64 << 10;

fn descriptors() -> Vec<RawFd> {
    let is_drivers = |entry: &fs::DirEntry| {
        let target = fs::read_link(entry.path()).unwrap_or_default();
        super::platform::DEVICE_FILES.iter().any(|start| target.to_string_lossy().starts_with(start))
    };
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    entries.filter(is_drivers).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Points each of them at `/dev/null`, so that nothing a forked child does reaches its parent's GPU context.
pub fn disown() {
    let Ok(null) = File::open("/dev/null") else { return };
    for descriptor in descriptors() {
        // SAFETY: the number stays open, so its owner cannot come to close another's file.
        unsafe { libc::dup3(null.as_raw_fd(), descriptor, libc::O_CLOEXEC) };
    }
}

/// What the helper of [`close_after_exit`] is started with.
struct Helper {
    /// A pipe that ends when this process does.
    input: RawFd,
    held: Vec<RawFd>,
    stack_top: *mut c_void,
}

/// For a process that is exiting. Whoever closes the files last waits while the driver destroys the context, so a
/// helper process keeps them open until this one has ended.
///
/// The helper is a shell that waits for the end of a pipe. It holds none of the program's memory or other files. It is
/// a grandchild, and the child between sends no signal, so the program's `wait` sees neither.
pub fn close_after_exit() -> io::Result<()> {
    let held = descriptors();
    if held.is_empty() || os::is_privileged() || os::adopts_orphans() {
        return Ok(());
    }
    let (reader, writer) = io::pipe()?;
    // The copy is never a standard descriptor, to which the program might still write. It stays open.
    let _ = writer.try_clone()?.into_raw_fd();
    let mut stacks = vec![0u128; 2 * STACK_BYTES / size_of::<u128>()];
    let ends = stacks.as_mut_ptr_range();
    let mut helper =
        Helper { input: reader.as_raw_fd(), held, stack_top: ends.start.wrapping_byte_add(STACK_BYTES).cast() };
    // SAFETY: each child has a stack of its own, runs no signal handler, and has ended or called `execve` by the time
    // that `clone` returns.
    os::without_signals(|| unsafe {
        match libc::clone(start_helper, ends.end.cast(), libc::CLONE_VM | libc::CLONE_VFORK, (&raw mut helper).cast()) {
            ..0 => Err(io::Error::last_os_error()),
            child => Ok(_ = libc::waitpid(child, std::ptr::null_mut(), libc::__WCLONE)),
        }
    })
}

extern "C" fn start_helper(helper: *mut c_void) -> c_int {
    // SAFETY: this is the caller's `Helper`, whose stack is otherwise unused.
    unsafe {
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        libc::clone(become_helper, (*helper.cast::<Helper>()).stack_top, flags, helper);
    }
    0
}

extern "C" fn become_helper(helper: *mut c_void) -> c_int {
    // SAFETY: this is the caller's `Helper`. There are only system calls, on this process's own table of descriptors.
    unsafe {
        let Helper { input, held, .. } = &*helper.cast();
        let arguments =
            [c"sh".as_ptr(), c"-c".as_ptr(), c"read _".as_ptr(), c"offblas-exit".as_ptr(), std::ptr::null()];
        // Before Linux 5.11 the first call fails, and there is no helper.
        if libc::syscall(libc::SYS_close_range, 0, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0
            && libc::dup2(*input, 0) == 0
            && libc::chdir(c"/".as_ptr()) == 0
        {
            held.iter().chain(&[0]).for_each(|&descriptor| _ = libc::fcntl(descriptor, libc::F_SETFD, 0));
            libc::syscall(libc::SYS_execve, c"/bin/sh".as_ptr(), arguments.as_ptr(), arguments[4..].as_ptr());
        }
    }
    1
}
