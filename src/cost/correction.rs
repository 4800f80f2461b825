//! How far measured times lay from the model's, which calibration records.

use super::{Algorithm, Work};
use serde::{Deserialize, Serialize};

/// Measured time over estimated, on each side, for calls that one algorithm dominates. The CPU's leaves
/// out the time to stream the operands, which is most of a thin call's and follows no algorithm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub algorithm: Algorithm,
    pub double: bool,
    pub threads: usize,
    #[serde(default)]
    pub thin: bool,
    /// [`Work::size`], or for `thin` calls [`Work::width`], at each point, ascending.
    pub sizes: Vec<f64>,
    pub cpu: Vec<f64>,
    pub gpu: Vec<f64>,
}

impl Correction {
    pub fn is_valid(&self) -> bool {
        let positive = |list: &[f64]| list.len() == self.sizes.len() && list.iter().all(|x| x.is_normal() && *x > 0.0);
        self.threads > 0
            && !self.sizes.is_empty()
            && self.sizes.is_sorted_by(|a, b| a < b)
            && [&self.sizes, &self.cpu, &self.gpu].into_iter().all(|list| positive(list))
    }

    fn gpu_at(&self, size: f64) -> Option<f64> {
        between(self.sizes.iter().copied().zip(self.gpu.iter().copied()), size)
    }

    /// Past the last point, what slowed the CPU there is taken to fade as the side of the matrix grows.
    fn cpu_at(&self, size: f64) -> Option<f64> {
        let factor = between(self.sizes.iter().copied().zip(self.cpu.iter().copied()), size)?;
        let share = (self.sizes.last()? / size).min(1.0);
        Some(doubted(factor) + (factor - doubted(factor)) * if self.thin { share } else { share.cbrt() })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Corrections<'a> {
    pub curves: &'a [Correction],
    /// The CPU routine is not from the library that was timed.
    pub other_library: bool,
}

impl Corrections<'_> {
    /// How many times faster the GPU must be. The model alone flatters the CPU; corrected, it is as
    /// likely to err on either side.
    pub(super) fn margin(&self) -> f64 {
        if self.curves.is_empty() { 1.0 } else { 1.25 }
    }

    /// The factors for the CPU and for the GPU.
    pub(super) fn factors(&self, work: &Work, threads: usize) -> (f64, f64) {
        let own = work.effort.algorithm();
        let thin = work.width().and_then(|width| {
            self.find(work, own, true, width, threads).or_else(|| self.find(work, own.relative(), true, width, threads))
        });
        let square = |algorithm| self.find(work, algorithm, false, work.size(), threads);
        let Some((cpu, gpu)) = thin.or_else(|| square(own)).or_else(|| square(own.relative())) else {
            return (1.0, 1.0);
        };
        // A slow spot of one library or shape is weak evidence for another. What a small square matrix gains
        // on the GPU is latency, and a thin one's time is copies.
        let other_shape = work.is_thin && thin.is_none();
        (
            if self.other_library || other_shape { doubted(cpu) } else { cpu },
            if other_shape { gpu.sqrt().max(1.0) } else { gpu },
        )
    }

    fn find(&self, work: &Work, algorithm: Algorithm, thin: bool, at: f64, threads: usize) -> Option<(f64, f64)> {
        let wanted = (algorithm, work.name.precision.is_double(), thin);
        let curves = self.curves.iter().filter(|curve| (curve.algorithm, curve.double, curve.thin) == wanted);
        let factor = |side: fn(&Correction, f64) -> Option<f64>| {
            between(curves.clone().filter_map(|curve| Some((curve.threads as f64, side(curve, at)?))), threads as f64)
        };
        factor(Correction::cpu_at).zip(factor(Correction::gpu_at))
    }
}

fn doubted(factor: f64) -> f64 {
    factor.min(factor.sqrt())
}

/// Interpolates between the nearest points on logarithmic scales, and stays level past the ends.
fn between(points: impl Iterator<Item = (f64, f64)>, x: f64) -> Option<f64> {
    let (mut below, mut above) = (None::<(f64, f64)>, None::<(f64, f64)>);
    for point in points {
        let nearest = if point.0 <= x { &mut below } else { &mut above };
        if nearest.is_none_or(|other| (point.0 - x).abs() < (other.0 - x).abs()) {
            *nearest = Some(point);
        }
    }
    match (below, above) {
        (Some(a), Some(b)) => Some(a.1 * (b.1 / a.1).powf((x / a.0).ln() / (b.0 / a.0).ln())),
        _ => below.or(above).map(|point| point.1),
    }
}
