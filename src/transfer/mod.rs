//! Moves operands between the caller's memory and a device.
//!
//! A DMA engine reads only page-locked memory at the link's rate, and locking the caller's pages is
//! slower than several threads copying them. So a crew of threads copies through a fixed set of pinned
//! slots, while one thread keeps the upload, compute and download streams fed. Memory that the device
//! can address itself goes past the slots; see [`reach`].
#![allow(unsafe_code)]

mod arena;
mod copy;
mod crew;
mod gauge;
mod job;
mod lanes;
mod memory;
mod pages;
mod pipeline;
mod reach;
mod region;
mod seating;
mod team;
pub mod tiling;
mod undo;
mod watch;

pub use crew::{SPIN, pause, poll};
pub use gauge::Screen;
pub use job::{Job, Limits, Traffic};
pub use memory::Target;
pub use pipeline::Pipeline;
pub use region::{Region, Ring};
pub use watch::Watch;

use crate::device::{Attributes, Device, Error, Result};
use crate::matrix::Operand;
use arena::{Arena, HostPages};
use crew::Crew;
use lanes::Slots;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use watch::Watched;

/// The most that one staged copy moves.
const SLOT_BYTES: usize = 2 << 20;
/// Slots for each direction. They are all the pinned memory there is.
const SLOTS: usize = 16;
/// On a board whose GPU shares a few gigabytes and cores with everything else.
const INTEGRATED_SLOTS: usize = 4;

/// A share of a call that did not finish. [`Job::take_back`] restores the caller's input.
#[derive(Debug)]
pub struct Failure {
    pub error: Error,
    /// The device must not be used again.
    pub lost: bool,
}

/// A device with everything that outlasts a call.
pub struct Link {
    device: Watched,
    multiprocessors: usize,
    slots: [Slots; 2],
    crew: Crew,
    device_memory: Arena,
    undo_memory: undo::Pool,
    scratch_memory: Arena,
}

impl Link {
    pub fn new(mut device: Box<dyn Device>, attributes: &Attributes) -> Result<Self> {
        let count = if attributes.integrated { INTEGRATED_SLOTS } else { SLOTS };
        let pinned = device.allocate_pinned(2 * count * SLOT_BYTES)?;
        arena::headroom()?;
        let crew = Crew::default();
        Ok(Self {
            device: Watched::new(device, crew.foreman()),
            multiprocessors: attributes.multiprocessors as usize,
            slots: [0, 1].map(|lane| Slots { first: pinned + lane * count * SLOT_BYTES, count }),
            crew,
            device_memory: Arena::default(),
            undo_memory: undo::Pool::default(),
            scratch_memory: Arena::default(),
        })
    }

    pub fn watch(&self) -> Arc<Watch> {
        self.device.watch()
    }

    /// Uses the device between two calls.
    pub fn with_device<T>(&mut self, step: impl FnOnce(&mut dyn Device) -> Result<T>) -> Result<T> {
        guarded(|| self.device.with(step))
    }

    /// Runs the steps that `plan` queues for one share of `job`. When this returns, neither the device
    /// nor a thread of this link touches the caller's memory.
    pub fn run(
        &mut self,
        job: &Job,
        share: usize,
        operands: &[Operand],
        plan: impl FnOnce(&mut Pipeline) -> Result<()>,
    ) -> std::result::Result<(), Failure> {
        let mut pipeline = Pipeline::new(self, job, share);
        let result =
            guarded(|| pipeline.open(operands).and_then(|()| plan(&mut pipeline)).and_then(|()| pipeline.flush()));
        let reach = pipeline.close();
        let result = result.map_err(|error| match self.with_device(|device| device.drain()) {
            Ok(()) => Failure { error, lost: false },
            Err(error) => Failure { error, lost: true },
        });
        self.device.away(|| job.team.withdraw(share));
        reach.close(&mut self.device);
        self.device_memory.reset();
        self.scratch_memory.reset();
        if matches!(result, Err(Failure { error: Error::OutOfMemory, lost: false })) {
            // What is pooled may be in the wrong pieces for this call.
            self.trim();
        }
        result
    }

    /// Gives back the memory kept for the next call.
    pub fn trim(&mut self) {
        self.device.with(|device| device.trim());
        self.device_memory.release_unused(&mut self.device);
        self.release_host_memory();
    }

    fn release_host_memory(&mut self) {
        self.undo_memory.release_unused();
        self.scratch_memory.release_unused(&mut HostPages);
    }

    /// Ends the copy threads and frees host memory, without another call to the device.
    pub fn abandon(mut self) {
        self.release_host_memory();
        self.device.watch().retire();
    }
}

/// Turns a panic into an error.
pub fn guarded<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Failed(format!("internal error: {}", text.unwrap_or("panic"))))
    })
}
