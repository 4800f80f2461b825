//! The calls of growing size that calibration times, and what it makes of their times.

use crate::bench::case::Case;
use offblas_core::config::{Mode, Settings};
use offblas_core::cost::{self, Correction, Machine, Shape};

/// One for each algorithm whose crossover matters. Each runs in double and in single precision.
const ALGORITHMS: [&str; 9] = ["gemm", "syrk", "trsm", "getrf", "potrf", "geqrf", "syevd", "gesdd", "geev"];
/// A pattern's `_` is the size of the step, and its `*` three times that.
const FLAT: [&str; 2] = ["dgemm:*x_x64", "dtrsm:_x12"];
const THIN: [&str; 4] = ["dgemm:_x_x6000", "dsyrk:_x6000", "dgetrf:6000x_", "dgeqrf:6000x_"];
/// Routines whose times the CPU library's own methods set apart from their algorithm's.
#[rustfmt::skip]
const ROUTINES: [&str; 21] = [
    "dtrmm:_", "dgetrs:_", "dgesv:_x1", "dgetri:_", "dgecon:_", "dposv:_", "dpotri:_", "dpocon:_", "dtrtri:_",
    "dorgqr:_", "dormqr:_", "dgeqp3:*x_", "dgels:*x_x1", "dgelsd:*x_x1", "dsyev:_", "dsyevr:_", "dsygvd:_",
    "dgesvd:_", "dsyevd:_:values", "dgesdd:_:values", "dgeev:_:values",
];
const VECTOR_ROUTINES: [&str; 3] = ["dgetrs:_x1", "dpotrs:_x1", "dormqr:_x1x_"];
const THIN_ROUTINES: [&str; 1] = ["dgesdd:6000x_"];
const STREAMING_ORDERS: [usize; 5] = [200, 400, 700, 1100, 1600];
const ORDERS: [usize; 11] = [64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048];
const WIDTHS: [usize; 9] = [8, 16, 24, 32, 48, 64, 128, 256, 512];

pub struct Ladder {
    pub cases: Vec<Case>,
    /// Otherwise it stands for every routine of its algorithm.
    is_for_one_routine: bool,
}

/// A case's seconds on each side.
pub struct Step {
    pub case: Case,
    pub cpu: f64,
    pub gpu: f64,
    pub wheel: Option<f64>,
}

/// The most useful come first.
pub fn all() -> Vec<Ladder> {
    let square = ["d", "s"].map(|letter| ALGORITHMS.map(|family| format!("{letter}{family}:_"))).concat();
    let square: Vec<_> = square.iter().map(String::as_str).collect();
    let groups: [(&[&str], &[usize], bool); 6] = [
        (&square, &ORDERS, false),
        (&THIN, &WIDTHS, false),
        (&FLAT, &STREAMING_ORDERS, false),
        (&ROUTINES, &ORDERS, true),
        (&VECTOR_ROUTINES, &STREAMING_ORDERS, true),
        (&THIN_ROUTINES, &WIDTHS, true),
    ];
    let ladders = groups.into_iter().flat_map(|(patterns, sizes, is_for_one_routine)| {
        patterns.iter().map(move |pattern| {
            let case = |size: &usize| pattern.replace('_', &size.to_string()).replace('*', &(3 * size).to_string());
            let cases = sizes.iter().map(|size| case(size).parse().expect("a valid case")).collect();
            Ladder { cases, is_for_one_routine }
        })
    });
    ladders.collect()
}

impl Ladder {
    pub fn correction(&self, steps: &[Step], machine: &Machine) -> Option<Correction> {
        let point = |step: &Step| {
            let work = step.case.example().work().ok()?;
            let estimate = cost::decide(&work, machine, &Settings::default(), Mode::Gpu);
            // Three digits are more than the timings have.
            let rounded = |value: f64| format!("{value:.2e}").parse::<f64>().ok();
            let (computing, streaming) = cost::on_cpu(&work, &machine.cpu);
            let on_cpu = |seconds: f64| match work.shape().is_streaming() {
                true => rounded(seconds / (computing + streaming)),
                false => rounded((seconds - streaming).max(seconds / 2.0) / computing),
            };
            let (size, on_gpu) = (rounded(work.size(work.shape())), rounded(step.gpu / estimate.gpu_seconds?));
            Some((work, [size, on_cpu(step.cpu), on_gpu, step.wheel.and_then(on_cpu)]))
        };
        let points: Vec<_> = steps.iter().filter_map(point).collect();
        let column = |index: usize| points.iter().map(|(_, numbers)| numbers[index]).collect::<Option<Vec<_>>>();
        let [sizes, cpu, gpu, wheel] = [0, 1, 2, 3].map(|index| column(index).unwrap_or_default());
        let work = points.last()?.0;
        // One ladder stands for flat calls of every proportion, which do not share a slow spot of one size.
        let [cpu, wheel] = [cpu, wheel].map(|own| if work.shape() == Shape::Flat { without_spikes(&own) } else { own });
        Some(Correction {
            algorithm: work.effort.algorithm(),
            double: work.name.precision.is_double(),
            threads: machine.cpu.threads,
            shape: work.shape(),
            thin: false,
            routine: self.is_for_one_routine.then_some(work.name),
            vectors: self.is_for_one_routine && work.effort.has_vectors(),
            sizes,
            cpu,
            gpu,
            wheel,
        })
    }
}

/// A point above both of its neighbours comes down to the higher one.
fn without_spikes(factors: &[f64]) -> Vec<f64> {
    let mut level = factors.to_vec();
    for (index, three) in factors.windows(3).enumerate() {
        level[index + 1] = three[1].min(three[0].max(three[2]));
    }
    level
}

#[cfg(test)]
mod tests {
    use super::*;
    use offblas_core::cost::Profile;

    /// The greatest of the CPU's and the wheel's factors, where the middle one of three steps is very slow.
    fn peaks(first_case: &str) -> [f64; 2] {
        let profile = Profile::parse(include_bytes!("../../../tests/profile.toml")).unwrap();
        let ladder = all().into_iter().find(|ladder| ladder.cases[0].to_string() == first_case).unwrap();
        let step = |(case, cpu): (&Case, f64)| Step { case: case.clone(), cpu, gpu: 1e-3, wheel: Some(cpu) };
        let steps: Vec<_> = ladder.cases.iter().zip([1e-4, 1.0, 1e-4]).map(step).collect();
        let Correction { cpu, wheel, .. } = ladder.correction(&steps, &profile.machine()).unwrap();
        [cpu, wheel].map(|factors| factors.into_iter().fold(0.0, f64::max))
    }

    #[test]
    fn a_lone_slow_step_counts_only_for_a_shape_that_it_stands_for() {
        assert!(peaks("dgemm:600x200x64").iter().all(|&peak| peak < 10.0));
        assert!(peaks("dgemm:64").iter().all(|&peak| peak > 1000.0));
    }
}
