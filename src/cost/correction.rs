//! How far measured times lay from the model's, which calibration records.

use super::{Algorithm, Shape, Work};
use crate::name::Name;
use serde::{Deserialize, Serialize};

/// Measured time over estimated, on each side, for calls that one algorithm dominates. Unless the shape is all
/// streaming, the CPU's leaves out the time to stream the operands, which follows no algorithm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub algorithm: Algorithm,
    pub double: bool,
    pub threads: usize,
    #[serde(default)]
    pub shape: Shape,
    /// How version 2 spells that shape.
    #[serde(default, skip_serializing)]
    pub thin: bool,
    /// With this it holds for no other routine but its complex twin, and for calls with `vectors` or for those without.
    pub routine: Option<Name>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub vectors: bool,
    /// [`Work::size`] at each point, ascending.
    pub sizes: Vec<f64>,
    pub cpu: Vec<f64>,
    pub gpu: Vec<f64>,
    /// As `cpu`, for the OpenBLAS of a Python wheel, if one was timed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheel: Vec<f64>,
}

/// The calls that a correction holds for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Routine { index: usize, vectors: bool },
    Algorithm { algorithm: Algorithm, double: bool },
}

impl Correction {
    fn key(&self) -> (Scope, Shape) {
        let scope = match self.routine {
            Some(name) => Scope::Routine { index: name.real().index(), vectors: self.vectors },
            None => Scope::Algorithm { algorithm: self.algorithm, double: self.double },
        };
        (scope, self.shape)
    }

    /// Puts them in the form and the order that [`Corrections`] needs.
    pub(super) fn arrange(curves: &mut [Self]) {
        curves.iter_mut().filter(|curve| curve.thin).for_each(|curve| (curve.shape, curve.thin) = (Shape::Thin, false));
        curves.sort_by_key(Self::key);
    }

    pub fn is_valid(&self) -> bool {
        let positive = |list: &[f64]| list.len() == self.sizes.len() && list.iter().all(|x| x.is_normal() && *x > 0.0);
        self.threads > 0
            && !self.sizes.is_empty()
            && self.sizes.is_sorted_by(|a, b| a < b)
            && [&self.sizes, &self.cpu, &self.gpu].into_iter().all(|list| positive(list))
            && (self.wheel.is_empty() || positive(&self.wheel))
    }

    fn at(&self, factors: &[f64], size: f64) -> Option<f64> {
        between(self.sizes.iter().copied().zip(factors.iter().copied()), size)
    }

    fn cpu_at(&self, size: f64, is_wheel: bool) -> Option<f64> {
        match is_wheel {
            true if self.wheel.is_empty() => self.fading(&self.cpu, size).map(doubted),
            true => self.fading(&self.wheel, size),
            false => self.fading(&self.cpu, size),
        }
    }

    /// Past the last point, what slowed the CPU there is taken to fade as the side of the matrix grows,
    /// unless the call does little but stream it.
    fn fading(&self, factors: &[f64], size: f64) -> Option<f64> {
        use Algorithm::{ApplyQ, Product, TriangularSolve};
        let (factor, share) = (self.at(factors, size)?, (self.sizes.last()? / size).min(1.0));
        let share = match self.shape {
            Shape::Square => share.cbrt(),
            Shape::Thin => share,
            _ if matches!(self.algorithm, Product | TriangularSolve | ApplyQ) => 1.0,
            Shape::Flat | Shape::Vector => share.sqrt(),
        };
        Some(doubted(factor) + (factor - doubted(factor)) * share)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Corrections<'a> {
    /// As a parsed profile has them.
    pub curves: &'a [Correction],
    /// The CPU routine is from a build that a Python wheel brings along.
    pub is_wheel: bool,
}

/// For the two parts of the CPU's time, and for the GPU's.
pub(super) struct Factors {
    pub computing: f64,
    pub streaming: f64,
    pub gpu: f64,
}

impl Corrections<'_> {
    /// The least time on the CPU for which the GPU's is worth the risk. The model alone mostly flatters the CPU;
    /// corrected, it is as likely to err on either side, and by a thread's waking however short the call.
    pub(super) fn with_margin(&self, gpu_seconds: f64) -> f64 {
        if self.curves.is_empty() { 1.1 * gpu_seconds } else { 1.35 * gpu_seconds + 30e-6 }
    }

    pub(super) fn factors(&self, work: &Work, threads: usize) -> Factors {
        let (own, double) = (work.effort.algorithm(), work.name.precision.is_double());
        let [general, related] = [own, own.relative()].map(|algorithm| Scope::Algorithm { algorithm, double });
        let scopes =
            [Scope::Routine { index: work.name.real().index(), vectors: work.effort.has_vectors() }, general, related];
        let of_shape = |shape| {
            scopes
                .iter()
                .find_map(|&scope| self.find((scope, shape), work.size(shape), threads))
                .map(|found| (shape, found))
        };
        let Some((shape, (cpu, gpu))) = of_shape(work.shape()).or_else(|| of_shape(Shape::Square)) else {
            return Factors { computing: 1.0, streaming: 1.0, gpu: 1.0 };
        };
        // What a small square matrix gains on the GPU is latency, and a thin one's time is copies.
        let other_shape = shape != work.shape();
        // A real product's overheads are not four times as large in a complex one.
        let other_type = work.name.precision.is_complex() && work.bytes_shared.is_some();
        let computing = if other_shape || other_type { doubted(cpu) } else { cpu };
        let streaming = if shape.is_streaming() { computing } else { 1.0 };
        Factors { computing, streaming, gpu: if other_shape { gpu.sqrt().max(1.0) } else { gpu } }
    }

    fn find(&self, key: (Scope, Shape), at: f64, threads: usize) -> Option<(f64, f64)> {
        let first = self.curves.partition_point(|curve| curve.key() < key);
        let curves = self.curves[first..].iter().take_while(|curve| curve.key() == key);
        let factor = |side: &dyn Fn(&Correction) -> Option<f64>| {
            between(curves.clone().filter_map(|curve| Some((curve.threads as f64, side(curve)?))), threads as f64)
        };
        factor(&|curve| curve.cpu_at(at, self.is_wheel)).zip(factor(&|curve| curve.at(&curve.gpu, at)))
    }
}

/// A slow spot of one library, shape or type is weak evidence for another.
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
