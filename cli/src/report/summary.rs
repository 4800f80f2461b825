//! What a report says, in the form of its JSON.

use super::lanes::Parts;
use offblas_core::cpu::Kernels;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Default, Serialize)]
pub struct Row {
    pub routine: String,
    pub calls: u64,
    pub gpu_calls: u64,
    /// Without the time of the traced calls that these made, and with it.
    pub seconds: f64,
    pub inclusive_seconds: f64,
    pub bytes_moved: u64,
    /// What did not have to be sent, because the GPU had it.
    pub bytes_resident: u64,
    /// The CPU's estimate for the offloaded calls, less the time they took.
    pub seconds_saved: f64,
    pub reasons: BTreeMap<&'static str, u64>,
    /// On the profile's GPU, once it has started. It comes off the inclusive time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_save_seconds: Option<f64>,
}

/// A routine that is never offloaded.
#[derive(Default, Serialize)]
pub struct OtherRow {
    pub routine: String,
    pub calls: u64,
    pub seconds: f64,
}

/// Where a run's time went. Calls that ran side by side share their time.
#[derive(Serialize)]
pub struct Wall {
    pub seconds: f64,
    pub offloaded_seconds: f64,
    pub cpu_seconds: f64,
    pub other_routines_seconds: f64,
    pub start_and_exit_seconds: f64,
    pub rest_seconds: f64,
}

impl Wall {
    pub fn of(seconds: f64, parts: &Parts) -> Self {
        // The first thread may have worked beside the others.
        let scale = (seconds / parts.in_linear_algebra()).min(1.0);
        Self {
            seconds,
            offloaded_seconds: scale * parts.offloaded,
            cpu_seconds: scale * parts.cpu,
            other_routines_seconds: scale * parts.other_routines,
            start_and_exit_seconds: scale * parts.start_and_exit,
            rest_seconds: (seconds - parts.in_linear_algebra()).max(0.0),
        }
    }
}

/// A run against the estimate for the same program without offblas.
#[derive(Serialize)]
pub struct Gain {
    pub wall_seconds: f64,
    pub plain_seconds: f64,
    pub speed_up: f64,
    /// These two add up to the difference.
    pub saved_without_gpu_seconds: f64,
    pub saved_by_gpu_seconds: f64,
}

impl Gain {
    fn new(wall_seconds: f64, saved_without_gpu_seconds: f64, saved_by_gpu_seconds: f64) -> Self {
        let plain_seconds = wall_seconds + saved_without_gpu_seconds + saved_by_gpu_seconds;
        Self {
            wall_seconds,
            plain_seconds,
            speed_up: plain_seconds / wall_seconds,
            saved_without_gpu_seconds,
            saved_by_gpu_seconds,
        }
    }

    pub fn of(wall_seconds: f64, parts: &Parts) -> Self {
        Self::new(wall_seconds, parts.gain_without_gpu, parts.gain_of_gpu)
    }

    /// With a GPU that takes so many more `seconds` off the run.
    pub fn shortened_by(&self, seconds: f64) -> Self {
        Self::new(
            self.wall_seconds - seconds,
            self.saved_without_gpu_seconds,
            self.saved_by_gpu_seconds + seconds,
        )
    }
}

#[derive(Serialize)]
pub struct Forecast {
    pub profile: String,
    /// The most that the traced CPU library used.
    pub cpu_threads: Option<usize>,
    /// Of the wall time, after each process has paid for starting the GPU.
    pub would_save_seconds: f64,
    #[serde(flatten)]
    pub gain: Option<Gain>,
}

/// A reason that has kept calls from the GPU, or in a forecast would.
#[derive(Serialize)]
pub struct Idle {
    pub reason: &'static str,
    pub calls: u64,
    /// Of all threads and processes together.
    pub lost_seconds: f64,
    pub text: String,
}

#[derive(Serialize)]
pub struct Summary {
    pub routines: Vec<Row>,
    /// The same, with only the program's own calls, and then one row for all others.
    #[serde(skip)]
    pub folded: Vec<Row>,
    pub total: Row,
    pub processes: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_routines: Vec<OtherRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall: Option<Wall>,
    pub idle: Vec<Idle>,
    /// The routines and functions that have gained without a GPU, the most first.
    pub faster_without_gpu: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gain: Option<Gain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    /// Those of a slow CPU library, if there was one.
    #[serde(skip)]
    pub kernels: Kernels,
}
