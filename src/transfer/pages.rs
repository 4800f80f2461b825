//! Pages of host memory: our own mappings, and those of a new result, which are faulted in ahead of the copy.

use crate::address_space::{self, page_bytes};
use crate::device::{Error, Result};
use crate::matrix::Raw;
use std::ffi::c_int;
use std::ops::Range;

pub const HUGE_PAGE_BYTES: usize = 2 << 20;
const HEADROOM_BYTES: usize = 4 << 20;

/// Anonymous pages, which go back to the system when dropped, as `malloc`'s may not.
pub struct Mapping {
    pub start: Raw,
    pub bytes: usize,
}

impl Mapping {
    pub fn new(bytes: usize) -> Result<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::OutOfMemory);
        }
        advise(start as usize..start as usize + bytes, libc::MADV_HUGEPAGE);
        Ok(Self { start: Raw(start.cast()), bytes })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `new` mapped, and their owner is done with them.
        unsafe { libc::munmap(self.start.0.cast(), self.bytes) };
    }
}

/// Fails if little address space is left. A small allocation that failed, ours or the program's, would end it.
pub fn headroom() -> Result<()> {
    if address_space::suits_cpu_library() { Mapping::new(HEADROOM_BYTES).map(drop) } else { Err(Error::OutOfMemory) }
}

fn page_start(address: usize) -> usize {
    address & !(page_bytes() - 1)
}

/// The whole pages that hold `addresses`.
pub fn enclosing(addresses: &Range<usize>) -> Range<usize> {
    page_start(addresses.start)..addresses.end.next_multiple_of(page_bytes())
}

/// Whether the page at `address` has yet to be faulted in, as those of a new result have.
pub fn is_fresh(address: usize) -> bool {
    let mut resident = 0;
    // SAFETY: one page's answer fits in `resident`; the page is not accessed.
    unsafe { libc::mincore(page_start(address) as *mut libc::c_void, 1, &mut resident) == 0 && resident & 1 == 0 }
}

fn advise(addresses: Range<usize>, advice: c_int) {
    let start = page_start(addresses.start);
    // SAFETY: no advice in this file changes the contents.
    unsafe { libc::madvise(start as *mut libc::c_void, addresses.end - start, advice) };
}

/// Asks for huge pages, as NumPy does for its own arrays. They fault in faster, and the program's
/// next pass over the result misses the TLB less. `addresses` spans at least one huge page's length.
pub fn prefer_huge(addresses: Range<usize>) {
    advise(
        addresses.start.next_multiple_of(HUGE_PAGE_BYTES)..addresses.end & !(HUGE_PAGE_BYTES - 1),
        libc::MADV_HUGEPAGE,
    );
}

/// Faults pages in for writing without changing a byte, several times faster than touching each.
/// Linux before 5.14 refuses, and the copy then takes the faults.
pub fn populate(addresses: Range<usize>) {
    advise(addresses, libc::MADV_POPULATE_WRITE);
}
