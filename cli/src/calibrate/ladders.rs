//! The calls of growing size that calibration times, and what it makes of their times.

use crate::bench::case::Case;
use crate::bench::worker::Timing;
use offblas_core::config::{Mode, Settings};
use offblas_core::cost::{self, Correction, Machine};

/// One for each algorithm whose crossover matters. Each runs in double and in single precision.
const SQUARE: [&str; 9] = ["gemm", "syrk", "trsm", "getrf", "potrf", "geqrf", "syevd", "gesdd", "geev"];
const ORDERS: [usize; 11] = [64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048];
/// Those of a table with many rows.
const THIN: [&str; 4] = ["dgemm:_x_x6000", "dsyrk:_x6000", "dgetrf:6000x_", "dgeqrf:6000x_"];
const WIDTHS: [usize; 9] = [8, 16, 24, 32, 48, 64, 128, 256, 512];

pub fn all() -> Vec<Vec<Case>> {
    let ladder = |pattern: &str, sizes: &[usize]| {
        sizes.iter().map(|size| pattern.replace('_', &size.to_string()).parse().expect("a valid case")).collect()
    };
    let square =
        ["d", "s"].into_iter().flat_map(|letter| SQUARE.map(|family| ladder(&format!("{letter}{family}:_"), &ORDERS)));
    square.chain(THIN.map(|pattern| ladder(pattern, &WIDTHS))).collect()
}

/// The fastest.
fn timing<'a>(timings: &'a [Timing], case: &Case) -> Option<&'a Timing> {
    timings
        .iter()
        .filter(|timing| timing.case == case.to_string())
        .min_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds))
}

/// A gemm's operations a second on the largest square that was timed. Smaller ones stay in the cache, and vary more.
pub fn rate(cases: &[Case], timings: &[Timing], routine: &str) -> Option<f64> {
    let rate = |case: &Case| Some(2.0 * (case.dims[0] as f64).powi(3) / (timing(timings, case)?.milliseconds / 1e3));
    cases.iter().filter(|case| case.name.to_string() == routine && case.dims[0] == case.dims[2]).rev().find_map(rate)
}

/// For one routine, at the sizes that both sides reached.
pub fn correction(ladder: &[Case], on_cpu: &[Timing], on_gpu: &[Timing], machine: &Machine) -> Option<Correction> {
    let point = |case: &Case| {
        let (cpu, gpu) =
            (timing(on_cpu, case)?, timing(on_gpu, case).filter(|timing| timing.route.as_deref() == Some("gpu"))?);
        let work = case.example().work().ok()?;
        let estimate = cost::decide(&work, machine, &Settings::default(), Mode::Gpu);
        // Three digits are more than the timings have.
        let rounded = |value: f64| format!("{value:.2e}").parse::<f64>().ok();
        let (computing, streaming) = cost::on_cpu(&work, &machine.cpu);
        let (cpu, gpu) = (cpu.milliseconds / 1e3, gpu.milliseconds / 1e3);
        let factors = [(cpu - streaming).max(cpu / 2.0) / computing, gpu / estimate.gpu_seconds?];
        Some((work, [rounded(work.width().unwrap_or(work.size()))?, rounded(factors[0])?, rounded(factors[1])?]))
    };
    let points: Vec<_> = ladder.iter().filter_map(point).collect();
    let [sizes, cpu, gpu] = [0, 1, 2].map(|column| points.iter().map(|(_, numbers)| numbers[column]).collect());
    let (work, threads) = (points.last()?.0, machine.cpu.threads);
    Some(Correction {
        algorithm: work.effort.algorithm(),
        double: work.name.precision.is_double(),
        threads,
        thin: work.width().is_some(),
        sizes,
        cpu,
        gpu,
    })
}
