//! The time spent in the imports that are bound to one address.

use super::trampoline::{self, Registers};
use crate::patcher;
use offblas_core::config::ReportPipe;
use offblas_core::loader::{Image, Import};
use offblas_core::registry::name::Name;
use offblas_core::report::tally::Tally;
use offblas_core::report::{timing, trace};
use offblas_core::sys::longjmp;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

pub struct Timer {
    routine: &'static str,
    /// It is of Level 2, whose large calls can be offloaded.
    is_ours: bool,
    slot: usize,
    target: AtomicUsize,
    /// The target is the object's own code for binding the import on its first use.
    is_lazy: AtomicBool,
    unsent: Tally,
}

impl Timer {
    pub fn new(routine: &'static str, image: &Image, import: &Import) -> Self {
        Self {
            routine,
            is_ours: Name::parse(routine).is_some(),
            slot: import.slot(),
            target: import.address().into(),
            is_lazy: image.span.contains(&import.address()).into(),
            unsent: Tally::new(),
        }
    }

    pub fn target(&self) -> usize {
        self.target.load(Relaxed)
    }

    pub fn send(&self, pipe: &ReportPipe) {
        if let Some(total) = self.unsent.take() {
            trace::report_total(pipe, self.routine, "other", total);
        }
    }

    pub fn discard_unsent(&self) {
        self.unsent.take();
    }

    /// # Safety
    /// The registers are those of a call of this timer's `stub`.
    unsafe fn forward(&self, stub: usize, registers: &mut Registers) {
        // SAFETY: the target is what the caller meant to call.
        let mut call = || unsafe { trampoline::forward(registers, self.target(), self.slot) };
        if !self.is_lazy.load(Relaxed) {
            return call();
        }
        let restore = || {
            // SAFETY: the slot was lazy when it got the stub.
            let bound = unsafe { patcher::redirect_again(self.slot, stub) };
            if bound != stub {
                self.target.store(bound, Relaxed);
            }
            self.is_lazy.store(false, Relaxed);
        };
        longjmp::with_cleanup(&restore, call);
        restore();
    }

    /// # Safety
    /// The registers are those of a call of this timer's `stub`.
    pub unsafe fn time(&self, stub: usize, registers: &mut Registers, pipe: &ReportPipe) {
        // SAFETY: the caller vouches for them.
        let Some(time) =
            timing::untraced(self.is_ours, || unsafe { self.forward(stub, registers) })
        else {
            return;
        };
        // The trace has counted a large Level 2 call already.
        if time.has_traced_calls && self.is_ours {
            return;
        }
        if self.unsent.add(time.own) {
            self.send(pipe);
        }
    }
}
