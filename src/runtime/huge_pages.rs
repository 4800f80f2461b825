//! Puts a running program's large allocations on transparent huge pages.
//!
//! glibc does that itself under the tunable `glibc.malloc.hugetlb=1`, but reads it only as a process starts. So this
//! points each library's import of glibc's `malloc` at a function that also marks a large block.

use super::state;
use crate::address_space::page_bytes;
use crate::config::{Config, Environment, Role};
use crate::cpu::{self, Image};
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const HUGE_PAGE_BYTES: usize = 2 << 20;

static IS_ON: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// `malloc` under a name that is not rebound.
    safe fn __libc_malloc(bytes: usize) -> *mut c_void;
}

extern "C" fn malloc(bytes: usize) -> *mut c_void {
    // Only a block of this size is sure to hold a whole huge page.
    if bytes < 2 * HUGE_PAGE_BYTES || !state::is_enabled() {
        return __libc_malloc(bytes);
    }
    let block = __libc_malloc(bytes);
    if !block.is_null() {
        // SAFETY: the advice changes no contents. Where the kernel refuses it, the program must not see that in
        // `errno`.
        unsafe {
            let (lead, errno) = (block.addr() % page_bytes(), *libc::__errno_location());
            libc::madvise(block.wrapping_byte_sub(lead), lead + bytes, libc::MADV_HUGEPAGE);
            *libc::__errno_location() = errno;
        }
    }
    block
}

/// For the libraries that are loaded, and all later ones. Says whether the settings allow it.
pub fn turn_on(role: Role) -> bool {
    // The settings in force are not read until the first BLAS call, and the program may change them before it.
    let is_wanted = Config::load(&Environment::of_process(), role).settings.huge_pages.or(true);
    if is_wanted && !IS_ON.swap(true, Relaxed) {
        // SAFETY: the object is relocated.
        cpu::for_each_relocated(|image| unsafe { rebind(image) });
    }
    is_wanted
}

pub(super) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// # Safety
/// The loader has finished relocating the object.
pub(super) unsafe fn rebind(image: &Image) {
    let (plain, ours) = (__libc_malloc as *const () as usize, malloc as *const () as usize);
    // SAFETY: ours returns what that one does. An import that is bound to another allocator, or not yet, is left.
    unsafe { image.rebind(|import, address| (address == plain && import.name == c"malloc").then_some(ours)) }
}
