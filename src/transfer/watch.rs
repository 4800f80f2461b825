//! Lets a caller give up on a GPU thread that is stuck inside the driver.
//!
//! That thread cannot be cancelled, and may wake at any time. But it touches the caller's memory only
//! between two calls to the device, so it is enough that it never gets back from the one it is in.

use super::Job;
use super::crew::{self, Foreman};
use crate::device::Device;
use crate::fork;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::*};

const AWAY: u8 = 1;
const SHUT: u8 = 2;

pub struct Watch {
    state: AtomicU8,
    foreman: Foreman,
}

/// Comes back when dropped, as it is by a panic too.
struct Absence<'a>(&'a Watch);

impl Drop for Absence<'_> {
    fn drop(&mut self) {
        while self.0.state.compare_exchange(AWAY, 0, Acquire, Relaxed).is_err() {
            std::thread::park();
        }
    }
}

impl Watch {
    /// Runs, on the GPU thread, a step that may block and touches nothing of a caller's.
    pub fn away<T>(&self, step: impl FnOnce() -> T) -> T {
        self.state.fetch_or(AWAY, Release);
        let _absence = Absence(self);
        step()
    }

    /// The GPU thread's wait for work.
    pub fn idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.away(|| self.foreman.seating().idle(wait))
    }

    /// Wakes the copy threads for a job, and has `send` wake the GPU thread.
    pub fn hand_over(&self, job: &Job, send: impl FnOnce()) {
        if job.is_crowded() {
            // The GPU thread may take this core at once, so it comes last.
            self.foreman.seating().offer_own_core();
            self.foreman.rouse(job.limits.threads);
            send();
        } else {
            send();
            self.foreman.rouse(job.limits.threads);
        }
    }

    pub(super) fn retire(&self) {
        self.state.fetch_or(AWAY, Release);
    }

    /// Returns once the GPU thread and its crew can never again touch a caller's memory.
    pub fn shut(&self) {
        while self.state.fetch_or(SHUT, AcqRel) & AWAY == 0 {
            crew::pause();
        }
        self.foreman.settle();
    }
}

/// A device that is only called from inside [`Watch::away`].
pub struct Watched {
    device: Box<dyn Device>,
    watch: Arc<Watch>,
}

impl Watched {
    pub fn new(device: Box<dyn Device>, foreman: Foreman) -> Self {
        Self { device, watch: Arc::new(Watch { state: AtomicU8::new(0), foreman }) }
    }

    pub fn watch(&self) -> Arc<Watch> {
        Arc::clone(&self.watch)
    }

    pub fn with<T>(&mut self, step: impl FnOnce(&mut dyn Device) -> T) -> T {
        self.watch.away(|| fork::apart(|| step(self.device.as_mut())))
    }

    pub fn away<T>(&self, step: impl FnOnce() -> T) -> T {
        self.watch.away(step)
    }
}
