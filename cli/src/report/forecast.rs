//! What a profile's GPU would save, beside the CPU that the trace was made on.

use super::record::{Record, Routine};
use super::starts::{Process, Starts};
use offblas_core::config::{Mode, Residency, Settings};
use offblas_core::cost::{self, CpuRates, Machine, Profile, Reason};
use std::collections::HashMap;

/// A profile, with the settings that would be in force beside it.
pub struct Scenario {
    pub profile: Profile,
    pub settings: Settings,
}

/// What some calls of one thread, with those that they made, come to on the profile's GPU.
#[derive(Default)]
pub struct Prediction {
    /// What the started GPU would save on each routine.
    savings: Vec<(Routine, f64)>,
    /// What it would save in all, with its start.
    gain: f64,
    /// The time that it would work.
    busy: f64,
    /// As it was before the first of them.
    process: Option<Process>,
}

impl Prediction {
    /// Takes in that of `later` calls.
    pub fn absorb(&mut self, later: Self) {
        self.gain += later.gain;
        self.busy += later.busy;
        self.process = self.process.or(later.process);
        for (routine, saving) in later.savings {
            match self.savings.iter_mut().find(|(own, _)| *own == routine) {
                Some((_, sum)) => *sum += saving,
                None => self.savings.push((routine, saving)),
            }
        }
    }
}

/// A call that the started GPU would win.
struct Win {
    gpu_seconds: f64,
    /// By the estimates, on which routes are decided.
    estimated_saving: f64,
    with_solver: bool,
}

/// The savings so far.
pub struct Savings<'a> {
    pub scenario: &'a Scenario,
    starts: Starts,
    by_routine: HashMap<Routine, f64>,
    /// The most that the traced CPU library used.
    pub cpu_threads: Option<usize>,
    /// The time that the GPU would work for all processes.
    pub busy: f64,
}

/// What a call means for the forecast.
pub struct Change {
    pub prediction: Prediction,
    /// What it adds to the gain of its thread.
    pub gain: f64,
    /// What would keep it from the GPU, with the seconds that this would lose.
    pub loss: Option<(Reason, f64)>,
}

/// Where savings were taken back, rounding can leave a trace of them.
fn rounded(saving: f64) -> f64 {
    if saving < 1e-9 { 0.0 } else { saving }
}

/// Whether it was the run's GPU, or the lack of one, that has decided the route.
fn depends_on_gpu(cause: Reason) -> bool {
    use Reason::*;
    cause.is_gpu()
        || matches!(
            cause,
            NoGpu | CpuFaster | NeedsReuse | StartUp | Busy | BlockedQr | Blocked
        )
}

impl<'a> Savings<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            starts: Starts::new(scenario.profile.gpu, &scenario.settings),
            by_routine: HashMap::new(),
            cpu_threads: None,
            busy: 0.0,
        }
    }

    /// If the GPU had so many of the call's bytes already.
    fn win(&self, record: &Record, resident_bytes: u64) -> Option<Win> {
        let Scenario { profile, settings } = self.scenario;
        let cpu_estimate = record.cpu_estimate?;
        let threads = record.threads.unwrap_or(profile.cpu.threads);
        let machine = Machine {
            cpu: CpuRates {
                threads,
                ..profile.cpu
            },
            cores: threads,
            ..profile.machine()
        };
        let mut work = record.call.work().ok()?;
        if settings.residency != Residency::Off && cost::can_keep(&work, &machine, settings) {
            work = work.with_resident(resident_bytes as f64);
        }
        let decision = cost::decide(&work, &machine, settings, Mode::Auto);
        let gpu_seconds = decision.gpu_seconds?;
        let parameters = machine.parameters[work.effort.algorithm()];
        let has_its_matrix = !work.needs_residency || work.bytes_resident > 0.0;
        let is_offloaded = match decision.reason {
            // The profile's own CPU is not the one that counts.
            Reason::GpuFaster | Reason::CpuFaster => {
                has_its_matrix && parameters.favours_gpu(cpu_estimate, gpu_seconds)
            }
            reason => reason.is_gpu(),
        };
        is_offloaded.then_some(Win {
            gpu_seconds,
            estimated_saving: cpu_estimate - gpu_seconds,
            with_solver: work.needs_solver,
        })
    }

    /// The win, or else what keeps the call from it, with the seconds that this loses.
    fn judge(&self, record: &Record) -> Result<Win, Option<(Reason, f64)>> {
        let loss = |reason, win: Win| (reason, record.without_gpu() - win.gpu_seconds);
        // A factorization that breaks down is repeated on the CPU.
        if record.broke_down {
            return Err(None);
        }
        let best = self.win(record, record.bytes_repeated.max(record.bytes_resident));
        if !depends_on_gpu(record.cause()) {
            Err(best.map(|win| loss(record.cause(), win)))
        } else if record.is_untracked {
            self.win(record, 0)
                .ok_or(best.map(|win| loss(Reason::Untracked, win)))
        } else {
            best.ok_or(None)
        }
    }

    /// Takes the prediction for the calls that `record` has made.
    pub fn add(&mut self, record: &Record, inner: Prediction) -> Change {
        self.cpu_threads = self.cpu_threads.max(record.threads);
        let process = inner.process.unwrap_or(*self.starts.process(record));
        let win = match self.judge(record) {
            Ok(win) => win,
            Err(loss) => {
                return Change {
                    prediction: Prediction {
                        process: Some(process),
                        ..inner
                    },
                    gain: 0.0,
                    loss,
                };
            }
        };

        // The call is decided as a whole, so what was made of its inner ones is taken back.
        *self.starts.process(record) = process;
        let estimate = win.estimated_saving + win.gpu_seconds;
        let verdict = self
            .starts
            .admit(record, estimate, win.estimated_saving, win.with_solver);
        let saving = record.without_gpu() - win.gpu_seconds;
        let (gain, busy) = match verdict.kept {
            None => (saving - verdict.cost, win.gpu_seconds),
            Some(_) => (-verdict.cost, 0.0),
        };
        let is_open = !record.reason.is_gpu() && verdict.kept != Some(Reason::Forked);
        let own = (
            record.routine(),
            if is_open { saving.max(0.0) } else { 0.0 },
        );
        let taken_back = inner
            .savings
            .into_iter()
            .map(|(routine, saving)| (routine, -saving));
        for (routine, change) in taken_back.chain([own]) {
            *self.by_routine.entry(routine).or_default() += change;
        }
        self.busy += busy - inner.busy;
        Change {
            prediction: Prediction {
                savings: vec![own],
                gain,
                busy,
                process: Some(process),
            },
            gain: gain - inner.gain,
            loss: verdict.kept.map(|reason| (reason, saving)),
        }
    }

    pub fn of_routine(&self, routine: Routine) -> f64 {
        rounded(self.by_routine.get(&routine).copied().unwrap_or(0.0))
    }

    pub fn total(&self) -> f64 {
        rounded(self.by_routine.values().sum())
    }
}
