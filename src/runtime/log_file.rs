//! A file that trace lines go to. It is kept open, because the reader of a pipe takes a close for the end.

use crate::output::write_line;
use once_cell::race::OnceBox;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};

/// Programs choose lower numbers for themselves, and expect `open` to give the lowest.
const LEAST_DESCRIPTOR: RawFd = 256;

/// The descriptors that it has had. The program may close any of them and reuse its number.
pub struct LogFile(OnceBox<Held>);

struct Held {
    descriptor: RawFd,
    identity: Option<Identity>,
    next: LogFile,
}

/// A file's device and inode.
type Identity = (u64, u64);

fn identity(descriptor: RawFd) -> Option<Identity> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the call fills in the status if it succeeds.
    unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }
        .map(|status| (status.st_dev, status.st_ino))
}

impl LogFile {
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub fn append(&self, line: &str, open: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
        let mut last = self;
        while let Some(held) = last.0.get() {
            if held.identity.is_some() && identity(held.descriptor) == held.identity {
                write_line(held.descriptor, line);
                return Ok(());
            }
            last = &held.next;
        }
        let file = open()?;
        write_line(file.as_raw_fd(), line);
        // SAFETY: this makes a new descriptor, which is closed here only if another thread has kept one first.
        unsafe {
            let descriptor = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR);
            let held = || Box::new(Held { descriptor, identity: identity(descriptor), next: Self::new() });
            if descriptor >= 0 && last.0.set(held()).is_err() {
                libc::close(descriptor);
            }
        }
        Ok(())
    }
}
