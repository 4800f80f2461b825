//! Times calls in a process that has one count of threads.

use super::ladders::{Ladder, Step};
use crate::bench::case::Case;
use crate::bench::turns::{Entrant, Request, Session, Times};
use crate::launch;
use anyhow::ensure;
use offblas_core::config::Mode;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const THREAD_VARIABLES: [&str; 4] = ["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"];
const FIND_WHEEL: &str = "import importlib.util, pathlib\n\
    print(next(pathlib.Path(importlib.util.find_spec('scipy').origin).parents[1].glob('scipy.libs/libscipy_openblas*')))";
/// A ladder ends once the GPU is this many times as fast: no larger call is in doubt.
pub const CLEAR_WIN: f64 = 2.5;
/// How much longer than the last a ladder's next step is taken to last.
const GROWTH: f64 = 2.5;
/// The most rounds of a step, and the seconds after which no more begin.
const ROUNDS: (usize, f64) = (3, 0.02);

pub struct Climber(Session);

/// offblas on the CPU, and on the GPU.
pub fn both_sides(profile: &Path) -> anyhow::Result<[Entrant; 2]> {
    let ours = Entrant {
        library: launch::library()?.display().to_string(),
        profile: Some(profile.into()),
        ..Entrant::default()
    };
    Ok([Mode::Cpu, Mode::Gpu].map(|mode| Entrant { mode: Some(mode.to_string()), ..ours.clone() }))
}

/// The OpenBLAS in the SciPy wheel of the Python on the PATH. NumPy's is the same but for its integers.
pub fn wheel() -> Option<Entrant> {
    let found = Command::new("python3").args(["-c", FIND_WHEEL]).current_dir("/").stdin(Stdio::null()).output().ok()?;
    let library = String::from_utf8(found.stdout).ok().filter(|_| found.status.success())?.trim().to_owned();
    Some(Entrant { library, prefix: "scipy_".to_owned(), ..Entrant::default() })
}

fn least_seconds(times: &Times) -> f64 {
    times.milliseconds.iter().copied().fold(f64::INFINITY, f64::min) / 1e3
}

fn median_seconds(times: &Times) -> f64 {
    let mut sorted = times.milliseconds.clone();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2] / 1e3
}

impl Climber {
    /// The first entrant runs on the CPU, and any second on the GPU.
    pub fn start(entrants: &[Entrant], gpu: usize, threads: usize) -> anyhow::Result<Self> {
        // Other GPUs would divide a call, and the profile is of one.
        let mut variables = vec![("OFFBLAS_GPU_LIST", gpu.to_string())];
        variables.extend(THREAD_VARIABLES.map(|name| (name, threads.to_string())));
        Session::start(entrants, &variables).map(Self)
    }

    fn time(&mut self, case: &Case, sides: usize) -> anyhow::Result<Vec<Times>> {
        let (entrants, (rounds, seconds)) = ((0..sides).collect(), ROUNDS);
        let times = self.0.ask(&Request { case: case.to_string(), entrants, rounds, seconds, back_to_back: false })?;
        ensure!(times.iter().all(|times| times.correct), "{case} gave a wrong result; run `offblas doctor`");
        Ok(times)
    }

    pub fn on_cpu(&mut self, case: &Case) -> anyhow::Result<f64> {
        self.time(case, 1).map(|times| least_seconds(&times[0]))
    }

    /// The steps that were offloaded, within about so many `seconds`. Doubt favours the CPU, which gets its least time.
    pub fn climb(&mut self, ladder: &Ladder, seconds: f64) -> anyhow::Result<Vec<Step>> {
        let (mut steps, mut spent) = (Vec::new(), 0.0);
        for case in &ladder.cases {
            let start = Instant::now();
            let times = self.time(case, 2)?;
            let (cpu, gpu) = (least_seconds(&times[0]), median_seconds(&times[1]));
            if !times[1].offloaded {
                break;
            }
            // The first pays for loading the routine.
            let last = if steps.is_empty() { cpu + gpu } else { start.elapsed().as_secs_f64() };
            steps.push(Step { case: case.clone(), cpu, gpu, wheel: None });
            spent += last;
            if cpu > CLEAR_WIN * gpu || spent + GROWTH * last > seconds {
                break;
            }
        }
        Ok(steps)
    }
}
