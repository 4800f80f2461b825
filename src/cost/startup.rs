//! When starting the GPU is worth its time.
//!
//! A call waits for the start if it saves more than the rest of the start costs. Other calls stay
//! on the CPU, and what they would have saved is added up. Once that sum is large enough, the GPU
//! starts in the background. It is taken to be ready when the calls since then are estimated to
//! have lasted as long as a start does.

use super::GpuRates;

/// The share of a start in which the driver makes the context, which it does for one process at a
/// time. On an H100 that is 0.13 s.
const CONTEXT_SHARE: f64 = 0.45;

/// The account of one process, in estimated seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StartupAccount {
    /// What the calls that stayed on the CPU would have saved.
    pub forgone: f64,
    /// The start-up work that has begun, and how much of it is done.
    pub begun: f64,
    pub done: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// Offload, waiting for the start if need be.
    Now,
    /// Run on the CPU, and start in the background.
    Begin,
    Later,
}

fn needed(gpu: &GpuRates, with_solver: bool) -> f64 {
    let solver = if with_solver {
        gpu.solver_start_seconds
    } else {
        0.0
    };
    gpu.start_seconds + solver
}

impl StartupAccount {
    /// The time until the GPU is ready, for a process that starts behind so many `others`.
    pub fn wait_behind(others: usize, gpu: &GpuRates) -> f64 {
        (1.0 + others as f64 * CONTEXT_SHARE) * gpu.start_seconds
    }

    /// The savings to forgo before starting. They are the most that a start in the background costs
    /// a process that then ends at once: its exit waits for the step under way, and no step is more
    /// than half of the start.
    pub fn threshold(gpu: &GpuRates) -> f64 {
        gpu.start_seconds / 2.0 + gpu.exit_seconds
    }

    /// Whether the CPU library should leave a core to the start. That begins before the start does,
    /// because a thread that it no longer uses keeps its core busy for a tenth of a second.
    pub fn needs_a_core(&self, gpu: &GpuRates) -> bool {
        if self.begun == 0.0 {
            self.forgone >= Self::threshold(gpu) / 3.0
        } else {
            self.done < self.begun
        }
    }

    /// What a call would still have to wait.
    pub fn remaining(&self, gpu: &GpuRates, with_solver: bool) -> f64 {
        (needed(gpu, with_solver) - self.done).max(0.0)
    }

    /// Decides on a call that the started GPU would finish sooner by `saving`.
    pub fn admit(&mut self, saving: f64, gpu: &GpuRates, with_solver: bool) -> Admission {
        let needed = needed(gpu, with_solver);
        let is_first = self.begun == 0.0;
        let exit = if is_first { gpu.exit_seconds } else { 0.0 };
        if saving >= self.remaining(gpu, with_solver) + exit {
            return Admission::Now;
        }
        self.forgone += saving;
        // Once the GPU is starting, cuSOLVER follows at the first call that needs it.
        if self.begun >= needed || (is_first && self.forgone < Self::threshold(gpu)) {
            return Admission::Later;
        }
        self.begun = needed;
        Admission::Begin
    }

    /// Records that a call has waited for all that it needs.
    pub fn settle(&mut self, gpu: &GpuRates, with_solver: bool) {
        let needed = needed(gpu, with_solver);
        self.begun = self.begun.max(needed);
        self.done = self.done.max(needed);
    }

    /// Records that a call that was not admitted has run on the CPU.
    pub fn pass(&mut self, cpu_seconds: f64) {
        self.done = (self.done + cpu_seconds).min(self.begun);
    }
}
