//! When starting the GPU is worth its time.
//!
//! A call waits for the start if it saves more than the rest of the start costs. Other calls stay on the CPU, and what
//! they would have saved is added up. Once that sum is large enough, the GPU starts in the background. It is taken to
//! be ready when the calls since then are estimated to have lasted as long as a start does.

use super::GpuRates;

/// A process that ends just after a start pays for the exit and gains nothing. That is to be at most
/// this share of its time.
const WORST_LOSS: f64 = 0.1;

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
    gpu.start_seconds + if with_solver { gpu.solver_start_seconds } else { 0.0 }
}

impl StartupAccount {
    /// What a call would still have to wait.
    pub fn remaining(&self, gpu: &GpuRates, with_solver: bool) -> f64 {
        (needed(gpu, with_solver) - self.done).max(0.0)
    }

    /// Decides on a call that the started GPU would finish sooner by `saving`.
    pub fn admit(&mut self, saving: f64, gpu: &GpuRates, with_solver: bool) -> Admission {
        let (needed, is_first) = (needed(gpu, with_solver), self.begun == 0.0);
        let exit = if is_first { gpu.exit_seconds } else { 0.0 };
        if saving >= self.remaining(gpu, with_solver) + exit {
            return Admission::Now;
        }
        self.forgone += saving;
        if self.begun >= needed || self.forgone < (needed - self.begun).max(exit / WORST_LOSS) {
            return Admission::Later;
        }
        (self.begun, self.forgone) = (needed, 0.0);
        Admission::Begin
    }

    /// Records that a call has waited for all that it needs.
    pub fn settle(&mut self, gpu: &GpuRates, with_solver: bool) {
        let needed = needed(gpu, with_solver);
        (self.begun, self.done) = (self.begun.max(needed), self.done.max(needed));
    }

    /// Records that a call that was not admitted has run on the CPU.
    pub fn pass(&mut self, cpu_seconds: f64) {
        self.done = (self.done + cpu_seconds).min(self.begun);
    }
}
