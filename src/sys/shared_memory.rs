//! Integers that several processes can add to.
#![allow(unsafe_code)]

use super::descriptor::Descriptor;
use super::os;
use rustix::fs::{self, SealFlags};
use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use std::ffi::{CStr, c_void};
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;

/// They start at zero, and are never unmapped.
pub type Words = &'static [AtomicU64];

const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

fn bytes(count: usize) -> usize {
    count * size_of::<AtomicU64>()
}

/// # Safety
/// `start` is that of a mapping of so many words, which stays.
unsafe fn words(start: *mut c_void, count: usize) -> Words {
    // SAFETY: the caller vouches for the mapping, and any bits are an integer.
    unsafe { std::slice::from_raw_parts(start.cast(), count) }
}

/// Shared with the children that are forked later.
pub fn with_children(count: usize) -> Option<Words> {
    // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
    unsafe {
        let start = mm::mmap_anonymous(null_mut(), bytes(count), ACCESS, MapFlags::SHARED).ok()?;
        Some(words(start, count))
    }
}

/// Shared with any process that opens the path, for as long as this one lives.
pub fn by_path(name: &CStr, count: usize) -> Option<(Words, PathBuf)> {
    // Growing a file past this limit would raise a signal.
    if getrlimit(Resource::Fsize)
        .current
        .is_some_and(|limit| limit < bytes(count) as u64)
    {
        return None;
    }
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name is a C string, and a descriptor that is returned is new.
    let file = unsafe {
        let number = libc::syscall(libc::SYS_memfd_create, name.as_ptr(), flags);
        (number >= 0).then(|| File::from_raw_fd(number as i32))?
    };
    file.set_len(bytes(count) as u64).ok()?;
    fs::fcntl_add_seals(&file, SealFlags::SHRINK).ok()?;
    let number = ManuallyDrop::new(Descriptor::copy_of(&file).ok()?).number()?;
    let path = format!("/proc/{}/fd/{number}", std::process::id());
    Some((map(&file, count)?, path.into()))
}

/// What [`by_path`] has made with this `name`, and no other file.
pub fn open(path: &Path, name: &CStr, count: usize) -> Option<Words> {
    let expected = format!("/memfd:{} (deleted)", name.to_str().ok()?);
    if os::is_privileged() || path.read_link().ok()? != Path::new(&expected) {
        return None;
    }
    map(
        &File::options().read(true).write(true).open(path).ok()?,
        count,
    )
}

fn map(file: &File, count: usize) -> Option<Words> {
    let cannot_shrink = fs::fcntl_get_seals(file).ok()?.contains(SealFlags::SHRINK);
    if !cannot_shrink || file.metadata().ok()?.len() != bytes(count) as u64 {
        return None;
    }
    // SAFETY: a new mapping disturbs nothing, and the file covers it for good.
    unsafe {
        let start = mm::mmap(null_mut(), bytes(count), ACCESS, MapFlags::SHARED, file, 0).ok()?;
        Some(words(start, count))
    }
}
