//! Which memory can change only through this process's page tables.

use std::fs::{self, DirEntry, File};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

/// The whole mappings that hold `pages`, if all are private and anonymous. Any other changes when its file is written,
/// or when another process writes it.
pub fn private_mappings(pages: &Range<usize>) -> Option<Range<usize>> {
    let mut found: Option<Range<usize>> = None;
    for line in BufReader::new(File::open("/proc/self/maps").ok()?).split(b'\n') {
        let line = line.ok()?;
        let text = String::from_utf8_lossy(&line);
        let [addresses, permissions, _, _, inode] =
            text.split_whitespace().take(5).collect::<Vec<_>>().try_into().ok()?;
        let (start, end) = addresses.split_once('-')?;
        let [start, end] = [usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?];
        if end > pages.start {
            let follows = found.as_ref().map_or(start <= pages.start, |so_far| so_far.end == start);
            (follows && permissions.ends_with('p') && inode == "0").then_some(())?;
            found = Some(found.map_or(start, |so_far| so_far.start)..end);
            if end >= pages.end {
                return found;
            }
        }
    }
    None
}

/// Whether a device may write some of this process's memory, as with RDMA, VFIO and io_uring's registered buffers. The
/// kernel does not say which pages those are, and does not count the last two in `VmPin` for every process.
pub fn has_pinned_pages() -> bool {
    let counts_none = |path: &Path, key| {
        let bytes = fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next())
            == Some("0")
    };
    let may_pin = |descriptor: DirEntry| match fs::read_link(descriptor.path()).unwrap_or_default() {
        file if file == Path::new("anon_inode:[io_uring]") => {
            !counts_none(&Path::new("/proc/self/fdinfo").join(descriptor.file_name()), "UserBufs:")
        }
        file => file.starts_with("/dev/vfio"),
    };
    !counts_none("/proc/self/status".as_ref(), "VmPin:")
        || !fs::read_dir("/proc/self/fd").is_ok_and(|all| !all.flatten().any(may_pin))
}
