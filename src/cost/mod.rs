//! The cost model. Everything here is a pure function and reads no clock, so the same calls take
//! the same routes on every run.

mod correction;
mod decision;
mod effort;
mod estimate;
mod machine;
mod profile;
mod startup;
mod work;

pub use correction::{Correction, Corrections};
pub use decision::{Decision, Reason, Route, Strategy};
pub use effort::{Algorithm, Effort};
pub use estimate::on_cpu;
pub use machine::{CpuRates, GpuRates, Gpus, MOST_COPY_THREADS, Machine};
pub use profile::{Hardware, Profile, Source};
pub use startup::{Admission, Ledger};
pub use work::{Shape, Work};

use crate::config::{Mode, Settings};

/// Below this bulk, one core finishes any LAPACK call before a GPU could answer.
pub const SMALL_BULK: u64 = 60 * 60 * 60;
/// No offloaded call is predicted to take less.
const LEAST_GPU_SECONDS: f64 = 120e-6;
/// The largest dimension that [`crossover`] tries.
const LARGEST: usize = 1 << 17;

/// The same for a Level 3 call, on a core of this rate in double precision.
pub fn small_product_bulk(core_flops: f64) -> u64 {
    (core_flops * LEAST_GPU_SECONDS) as u64
}

/// Where a call should run, given that the GPU has started.
pub fn decide(work: &Work, machine: &Machine, settings: &Settings, mode: Mode) -> Decision {
    let factors = machine.corrections.factors(work, machine.cpu.threads);
    let (computing, streaming) = on_cpu(work, &machine.cpu);
    let on_cpu = factors.computing * computing + factors.streaming * streaming;
    let min_size = settings.min_sizes.get(work.name);
    let on_gpu = machine.gpus.map(|gpus| {
        let (route, seconds) = estimate::on_gpu(work, machine, &gpus, settings, mode == Mode::Gpu);
        let fits = work.bytes_shared.is_some() || work.bytes_held <= estimate::memory(&gpus.rates, settings);
        (route, factors.gpu * seconds, fits)
    });
    let reason = match (mode, on_gpu, min_size) {
        _ if settings.disabled.contains(&work.name) || settings.cpu_ratios.get(work.name) == Some(1.0) => {
            Reason::Disabled
        }
        (Mode::Cpu, ..) => Reason::CpuMode,
        (_, Err(reason), _) => reason,
        (Mode::Gpu, ..) => Reason::Forced,
        (_, _, Some(size)) if work.volume < (size as u64).saturating_pow(3) => Reason::BelowMinSize,
        (_, _, Some(_)) => Reason::AboveMinSize,
        (_, Ok((_, seconds, _)), _) if machine.corrections.with_margin(seconds) >= on_cpu => Reason::CpuFaster,
        (_, Ok((_, _, fits)), _) => {
            if fits {
                Reason::GpuFaster
            } else {
                Reason::OutOfMemory
            }
        }
    };
    let (route, gpu_seconds) = on_gpu.map_or((Route::default(), None), |(route, seconds, _)| (route, Some(seconds)));
    Decision { reason, cpu_seconds: Some(on_cpu), gpu_seconds, route }
}

/// The least size at which a shape `is_offloaded`.
pub fn crossover(is_offloaded: impl Fn(usize) -> bool) -> Option<usize> {
    let step = |size: usize| size / 32 + 1;
    let sizes = std::iter::successors(Some(1), |&size| Some(size + step(size)).filter(|&size| size <= LARGEST));
    let first = sizes.into_iter().find(|&size| is_offloaded(size))?;
    (first.saturating_sub(step(first)).max(1)..=first).find(|&size| is_offloaded(size))
}
