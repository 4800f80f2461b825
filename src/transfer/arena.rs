//! Keeps memory from one call for the next, because getting it is slow. Contents are never kept.

use super::watch::Watched;
use crate::address_space;
use crate::device::{Error, Result};

pub const ALIGNMENT: usize = 256;
const HEADROOM_BYTES: usize = 4 << 20;

pub trait Source {
    fn obtain(&mut self, bytes: usize) -> Result<usize>;
    fn release(&mut self, address: usize, bytes: usize);

    /// As `obtain`, unless that would leave the process without [`headroom`].
    fn obtain_modestly(&mut self, bytes: usize) -> Result<usize> {
        let address = self.obtain(bytes)?;
        headroom().map(|()| address).inspect_err(|_| self.release(address, bytes))
    }
}

/// Fails if little address space is left. A small allocation that failed, ours or the program's, would end it.
pub fn headroom() -> Result<()> {
    if !address_space::suits_cpu_library() {
        return Err(Error::OutOfMemory);
    }
    HostPages.obtain(HEADROOM_BYTES).map(|address| HostPages.release(address, HEADROOM_BYTES))
}

impl Source for Watched {
    fn obtain(&mut self, bytes: usize) -> Result<usize> {
        self.with(|device| device.allocate(bytes))
    }

    fn release(&mut self, address: usize, bytes: usize) {
        self.with(|device| device.free(address, bytes));
    }
}

/// Anonymous pages, which go back to the system when released, as `malloc`'s may not.
pub struct HostPages;

impl Source for HostPages {
    fn obtain(&mut self, bytes: usize) -> Result<usize> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, kind, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Error::OutOfMemory);
        }
        // SAFETY: advice on our own mapping.
        unsafe { libc::madvise(start, bytes, libc::MADV_HUGEPAGE) };
        Ok(start as usize)
    }

    fn release(&mut self, address: usize, bytes: usize) {
        // SAFETY: the arena releases only its own mappings, once they are unused.
        unsafe { libc::munmap(address as *mut libc::c_void, bytes) };
    }
}

struct Segment {
    address: usize,
    bytes: usize,
    used: usize,
}

#[derive(Default)]
pub struct Arena {
    segments: Vec<Segment>,
}

impl Arena {
    /// Memory that is valid until `reset`.
    pub fn take(&mut self, bytes: usize, source: &mut impl Source) -> Result<usize> {
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT).ok_or(Error::OutOfMemory)?;
        if let Some(segment) = self.segments.iter_mut().find(|segment| segment.bytes - segment.used >= bytes) {
            segment.used += bytes;
            return Ok(segment.address + segment.used - bytes);
        }
        self.release_unused(source);
        let address = source.obtain_modestly(bytes)?;
        self.segments.push(Segment { address, bytes, used: bytes });
        Ok(address)
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.segments.iter().any(|segment| segment.bytes - segment.used >= bytes)
    }

    pub fn reset(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.used = 0);
    }

    pub fn release_unused(&mut self, source: &mut impl Source) {
        for segment in self.segments.extract_if(.., |segment| segment.used == 0) {
            source.release(segment.address, segment.bytes);
        }
    }
}
