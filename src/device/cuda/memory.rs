//! Device memory within the budget, and the caller's pages as the device sees them.

use super::symbols::{call, output};
use crate::device::{Budget, DeviceBuffer, Error, Result};
use cudarc::driver::sys as cu;
use std::ops::Range;

pub struct Memory(pub Budget);

impl Memory {
    pub fn room(&self) -> Result<usize> {
        Ok(self.0.room(free_bytes(self.0.integrated)?))
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<DeviceBuffer> {
        if bytes > self.room()? {
            return Err(Error::OutOfMemory);
        }
        // SAFETY: the call fills in its first argument.
        let address = unsafe { output!(cu::cuMemAlloc_v2(bytes)) }?;
        self.0.held += bytes;
        Ok(DeviceBuffer(address as usize..address as usize + bytes))
    }

    pub fn free(&mut self, buffer: DeviceBuffer) {
        // SAFETY: the buffer came from `allocate`, and is consumed. This fails only on a lost
        // device, which the next call reports.
        let _ = unsafe { call!(cu::cuMemFree_v2(buffer.0.start as cu::CUdeviceptr)) };
        self.0.held -= buffer.0.len();
    }
}

/// On the GPU of this thread's context.
pub fn free_bytes(is_integrated: bool) -> Result<usize> {
    let mut free = 0;
    let mut total = 0;
    // SAFETY: the call fills in both.
    unsafe { call!(cu::cuMemGetInfo_v2(&mut free, &mut total)) }?;
    // On an integrated GPU the driver counts the page cache as used.
    Ok(is_integrated
        .then(system_available)
        .flatten()
        .unwrap_or(free))
}

fn system_available() -> Option<usize> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kib = text
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:"))?
        .split_whitespace()
        .next()?;
    kib.parse::<usize>().ok().map(|kib| kib << 10)
}

pub fn register(pages: Range<usize>, writable: bool) -> Result<usize> {
    let start = pages.start as *mut std::ffi::c_void;
    // SAFETY: locking pages changes none of their contents, and fails on any that are not mapped.
    let lock = |flags| unsafe {
        call!(cu::cuMemHostRegister_v2(
            start,
            pages.len(),
            cu::CU_MEMHOSTREGISTER_DEVICEMAP | flags
        ))
    };
    // Locking for writing would copy each page that is shared with a parent process or a file.
    if writable || lock(cu::CU_MEMHOSTREGISTER_READ_ONLY).is_err() {
        lock(0)?;
    }
    // SAFETY: the call fills in its first argument.
    let mapped = unsafe { output!(cu::cuMemHostGetDevicePointer_v2(start, 0)) };
    mapped
        .map(|address| address as usize)
        .inspect_err(|_| unregister(pages.start))
}

pub fn unregister(start: usize) {
    // SAFETY: `register` locked the pages, and the device is done with them.
    let _ = unsafe { call!(cu::cuMemHostUnregister(start as _)) };
}

/// A number that no other allocation in this process ever has, or zero if there is none at
/// `address`.
pub fn identity(address: usize) -> u64 {
    let mut wanted = cu::CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID;
    let mut identity = 0u64;
    let mut place = (&raw mut identity).cast();
    // SAFETY: the place has room for the attribute.
    let _ = unsafe {
        call!(cu::cuPointerGetAttributes(
            1,
            &mut wanted,
            &mut place,
            address as _
        ))
    };
    identity
}
