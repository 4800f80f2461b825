//! Adds up a trace's entries, as they come.

use super::forecast::{Savings, Scenario};
use super::lanes::{Lanes, Parts};
use super::losses::Losses;
use super::nesting::{Nesting, Span};
use super::record::{Entry, Record, Routine, Run};
use super::summary::{Forecast, Gain, Idle, OtherRow, Row, Summary, Wall};
use offblas_core::cost::Reason;
use offblas_core::cpu::Kernels;
use offblas_core::report::idle;
use offblas_core::routines::catalog;
use std::collections::{HashMap, HashSet};

/// The name of the row for the calls that routines have made.
const INNER: &str = "(inner)";

impl Row {
    fn absorb(&mut self, other: &Self) {
        for (&reason, &calls) in &other.reasons {
            self.count(reason, calls);
        }
        self.add_time(other.seconds, other.inclusive_seconds);
        self.gpu_calls += other.gpu_calls;
        self.bytes_moved = self.bytes_moved.saturating_add(other.bytes_moved);
        self.bytes_resident = self.bytes_resident.saturating_add(other.bytes_resident);
        self.seconds_saved += other.seconds_saved;
        if let Some(saving) = other.would_save_seconds {
            *self.would_save_seconds.get_or_insert_default() += saving;
        }
    }

    fn add_time(&mut self, seconds: f64, inclusive_seconds: f64) {
        self.seconds += seconds;
        self.inclusive_seconds += inclusive_seconds;
    }

    fn count(&mut self, reason: &'static str, calls: u64) {
        self.calls = self.calls.saturating_add(calls);
        let of_reason = self.reasons.entry(reason).or_default();
        *of_reason = of_reason.saturating_add(calls);
    }

    fn add(&mut self, record: &Record, seconds: f64) {
        self.count(record.reason.text(), 1);
        self.add_time(seconds, record.interval.seconds);
        self.bytes_moved = self.bytes_moved.saturating_add(record.bytes_moved);
        self.bytes_resident = self.bytes_resident.saturating_add(record.bytes_resident);
        self.gpu_calls += u64::from(record.reason.is_gpu());
        self.seconds_saved += record.without_gpu() - record.interval.seconds;
    }
}

/// What a blocked algorithm saves the call, or would if it ran on the CPU.
fn gain_without_gpu(record: &Record) -> f64 {
    let is_blocked = matches!(record.reason, Reason::Blocked | Reason::BlockedQr)
        || (record.reason.is_gpu() && catalog::signature(record.call.name).is_blocked_on_cpu);
    let work = is_blocked.then(|| record.call.work().ok()).flatten();
    work.map_or(0.0, |work| {
        (work.unblocked_seconds() - record.without_gpu()).max(0.0)
    })
}

#[derive(Default)]
pub struct Totals<'a> {
    savings: Option<Savings<'a>>,
    nesting: Nesting,
    lanes: Lanes,
    rows: HashMap<Routine, Row>,
    total: Row,
    others: HashMap<String, OtherRow>,
    /// By routine or function.
    gains_without_gpu: HashMap<String, f64>,
    losses: Losses,
    processes: HashSet<u32>,
    kernels: Kernels,
    /// When the program began to exit, if it has used the GPU.
    exit: Option<u64>,
    run: Option<Run>,
    /// When the first call began.
    pub origin: Option<u64>,
}

impl<'a> Totals<'a> {
    pub fn new(scenario: Option<&'a Scenario>) -> Self {
        Self {
            savings: scenario.map(Savings::new),
            ..Self::default()
        }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            // A query computes nothing, and one call can make thousands.
            Entry::Call(record) if record.reason == Reason::Query => self.note(&record),
            Entry::Call(record) => self.add_call(&record),
            Entry::Other {
                routine,
                calls,
                interval,
            } => {
                let row = self.others.entry(routine).or_default();
                row.calls = row.calls.saturating_add(calls);
                row.seconds += interval.seconds;
                self.lanes.parts(&interval).other_routines += interval.seconds;
            }
            Entry::Small {
                name,
                calls,
                interval,
            } => {
                let seconds = interval.seconds;
                let routine = Routine {
                    name,
                    is_inner: false,
                };
                for row in [self.rows.entry(routine).or_default(), &mut self.total] {
                    row.count(Reason::Small.text(), calls);
                    row.add_time(seconds, seconds);
                }
                self.lanes.parts(&interval).cpu += seconds;
            }
            Entry::Layer {
                function,
                plain_seconds,
                interval,
            } => {
                let gain = (plain_seconds - interval.seconds).max(0.0);
                *self.gains_without_gpu.entry(function).or_default() += gain;
                self.lanes.parts(&interval).gain_without_gpu += gain;
            }
            Entry::Exit { start } => self.exit = Some(start),
            Entry::Run(run) => self.run = Some(run),
        }
    }

    fn note(&mut self, record: &Record) {
        self.origin = Some(self.origin.unwrap_or(u64::MAX).min(record.interval.start));
        self.processes.insert(record.interval.process);
        if record.kernels != Kernels::Tuned {
            self.kernels = record.kernels;
        }
    }

    fn add_call(&mut self, record: &Record) {
        self.note(record);
        let inner = self.nesting.claim(record);
        let own_seconds = (record.interval.seconds - inner.seconds).max(0.0);
        self.rows
            .entry(record.routine())
            .or_default()
            .add(record, own_seconds);
        self.total.add(record, own_seconds);

        let parts = self.lanes.parts(&record.interval);
        let side = if record.reason.is_gpu() {
            &mut parts.offloaded
        } else {
            &mut parts.cpu
        };
        *side += (own_seconds - record.waited_seconds).max(0.0);
        parts.start_and_exit += record.waited_seconds;
        parts.gain_of_gpu += record.without_gpu() - record.interval.seconds;
        let gain = gain_without_gpu(record);
        if gain > 0.0 {
            parts.gain_without_gpu += gain;
            *self
                .gains_without_gpu
                .entry(record.call.name.to_string())
                .or_default() += gain;
        }

        let mut span = Span::of(record);
        span.losses = inner.losses;
        let mut loss = Some((record.cause(), record.lost_seconds));
        if let Some(savings) = &mut self.savings {
            let change = savings.add(record, inner.prediction);
            parts.gain_of_profile += change.gain;
            span.prediction = change.prediction;
            loss = change.loss;
        }
        // A call's loss stands for those of the calls that it has made.
        if let Some((reason, seconds)) = loss.filter(|&(_, seconds)| seconds > 0.0) {
            self.losses.subtract(&span.losses);
            span.losses = Losses::of(reason, seconds);
            self.losses.add(&span.losses);
        }
        self.nesting.push(record, span);
    }

    /// The parts of the wall time.
    fn on_wall(&self) -> Parts {
        let mut parts = self.lanes.on_wall(self.run.map(|run| run.process));
        if let (Some(run), Some(start)) = (self.run, self.exit) {
            let seconds = run.end.saturating_sub(start) as f64 / 1e6;
            parts.start_and_exit += seconds;
            parts.gain_of_gpu -= seconds;
        }
        parts
    }

    fn forecast(&self, parts: &Parts, gain: Option<&Gain>) -> Option<Forecast> {
        let savings = self.savings.as_ref()?;
        let profile = &savings.scenario.profile;
        let mut would_save_seconds = parts.gain_of_profile - parts.gain_of_gpu;
        if let Some(run) = self.run {
            // The processes take turns on one GPU, and it shortens only linear algebra.
            let rest = (run.seconds - parts.in_linear_algebra()).max(0.0);
            would_save_seconds = would_save_seconds.min(run.seconds - rest.max(savings.busy));
        }
        Some(Forecast {
            profile: format!("{} ({})", profile.name, profile.source),
            cpu_threads: savings.cpu_threads,
            would_save_seconds,
            gain: gain.map(|gain| gain.shortened_by(would_save_seconds)),
        })
    }

    fn idle(&self) -> Vec<Idle> {
        let described = self
            .losses
            .iter()
            .filter_map(|(reason, calls, lost_seconds)| {
                Some(Idle {
                    reason: reason.text(),
                    calls,
                    lost_seconds,
                    text: idle::describe(reason, calls, lost_seconds)?,
                })
            });
        longest_first(described, |idle| (idle.lost_seconds, idle.reason))
    }

    pub fn summary(self) -> Summary {
        let parts = self.on_wall();
        let gain = self.run.map(|run| Gain::of(run.seconds, &parts));
        let forecast = self.forecast(&parts, gain.as_ref());
        let idle = self.idle();
        let savings = self.savings.as_ref();
        let mut routines = HashMap::<String, Row>::new();
        let mut folded = HashMap::<String, Row>::new();
        for (routine, row) in self.rows {
            let name = routine.name.to_string();
            let row = Row {
                would_save_seconds: savings.map(|savings| savings.of_routine(routine)),
                ..row
            };
            if routine.is_inner {
                // Their own inner calls are in this row too.
                let row = Row {
                    inclusive_seconds: row.seconds,
                    ..row.clone()
                };
                folded.entry(INNER.to_owned()).or_default().absorb(&row);
            } else {
                folded.entry(name.clone()).or_default().absorb(&row);
            }
            routines.entry(name).or_default().absorb(&row);
        }
        let named = |(routine, row)| Row { routine, ..row };
        let inner = folded.remove_entry(INNER).map(named);
        let mut folded = longest_first(folded.into_iter().map(named), |row| {
            (row.inclusive_seconds, &row.routine)
        });
        folded.extend(inner);
        let others = self
            .others
            .into_iter()
            .map(|(routine, row)| OtherRow { routine, ..row });
        let faster = longest_first(self.gains_without_gpu.into_iter(), |(name, gain)| {
            (*gain, name)
        });
        Summary {
            folded,
            routines: longest_first(routines.into_iter().map(named), |row| {
                (row.seconds, &row.routine)
            }),
            total: Row {
                routine: "total".to_owned(),
                inclusive_seconds: self.total.seconds,
                would_save_seconds: savings.map(Savings::total),
                ..self.total
            },
            processes: self.processes.len(),
            other_routines: longest_first(others, |row| (row.seconds, &row.routine)),
            wall: self.run.map(|run| Wall::of(run.seconds, &parts)),
            faster_without_gpu: faster
                .into_iter()
                .filter(|(_, gain)| *gain > 0.0)
                .map(|(name, _)| name)
                .collect(),
            gain,
            forecast,
            idle,
            kernels: self.kernels,
        }
    }
}

/// `key` gives a row's seconds and its name.
fn longest_first<T>(rows: impl Iterator<Item = T>, key: impl Fn(&T) -> (f64, &str)) -> Vec<T> {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| {
        let ((a_seconds, a_name), (b_seconds, b_name)) = (key(a), key(b));
        b_seconds.total_cmp(&a_seconds).then(a_name.cmp(b_name))
    });
    rows
}
