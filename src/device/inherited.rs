//! The driver's open files, which a forked child shares with its parent.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, RawFd};

/// Points each of them at `/dev/null`, so that nothing this process does reaches its parent's GPU context.
pub fn disown() {
    let is_drivers = |entry: &fs::DirEntry| {
        let target = fs::read_link(entry.path()).unwrap_or_default();
        super::platform::DEVICE_FILES.iter().any(|start| target.to_string_lossy().starts_with(start))
    };
    let (Ok(entries), Ok(null)) = (fs::read_dir("/proc/self/fd"), File::open("/dev/null")) else { return };
    for descriptor in
        entries.flatten().filter(is_drivers).filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok())
    {
        // SAFETY: the number stays open, so its owner cannot come to close another's file.
        unsafe { libc::dup3(null.as_raw_fd(), descriptor, libc::O_CLOEXEC) };
    }
}
