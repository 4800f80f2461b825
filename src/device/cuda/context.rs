//! A GPU's primary context, which any CUDA code of the program's own shares.

use super::symbols::{call, output};
use super::{memory, survey};
use crate::device::{Attributes, Result};
use cudarc::driver::sys as cu;
use std::ptr::null_mut;

/// Takes a reference to it.
pub(super) fn retain(ordinal: usize) -> Result<cu::CUcontext> {
    // SAFETY: the call fills in its first argument.
    unsafe { output!(cu::cuDevicePrimaryCtxRetain(survey::handle(ordinal)?)) }
}

/// # Safety
/// This gives up a reference that [`retain`] has taken.
pub(super) unsafe fn release(ordinal: usize) -> Result<()> {
    // SAFETY: the caller has the reference.
    unsafe { call!(cu::cuDevicePrimaryCtxRelease_v2(survey::handle(ordinal)?)) }
}

/// Keeps a context in being, to see how much memory it leaves.
pub struct TrialContext {
    ordinal: usize,
    /// As good as unlimited if the program had made the context, which then takes no more.
    pub free_bytes: usize,
}

impl TrialContext {
    pub fn new(ordinal: usize, attributes: &Attributes) -> Result<Self> {
        let existed = survey::has_context(survey::handle(ordinal)?);
        let context = retain(ordinal)?;
        let mut trial = Self {
            ordinal,
            free_bytes: usize::MAX,
        };
        if !existed {
            // SAFETY: the context is retained, and is current only on this thread of ours.
            unsafe { call!(cu::cuCtxSetCurrent(context)) }?;
            let free = memory::free_bytes(attributes.integrated);
            // SAFETY: this leaves the thread with no context.
            unsafe { call!(cu::cuCtxSetCurrent(null_mut())) }?;
            trial.free_bytes = free?;
        }
        Ok(trial)
    }
}

impl Drop for TrialContext {
    fn drop(&mut self) {
        // SAFETY: `new` has taken the reference.
        let _ = unsafe { release(self.ordinal) };
    }
}
