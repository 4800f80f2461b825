//! A trace's totals for each routine.

use super::nesting::Nesting;
use super::record::Record;
use crate::units;
use offblas_core::config::{Mode, Settings};
use offblas_core::cost::{self, Profile, Reason, StartupAccount};
use offblas_core::name::Name;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

#[derive(Default, Serialize)]
pub struct Row {
    routine: String,
    calls: u64,
    gpu_calls: u64,
    /// Without the time of the traced calls that these made.
    seconds: f64,
    bytes_moved: u64,
    /// The CPU's estimate for the offloaded calls, less the time they took.
    seconds_saved: f64,
    reasons: BTreeMap<&'static str, u64>,
    /// On the profile's GPU, once it has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    would_save_seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary {
    routines: Vec<Row>,
    total: Row,
    processes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<Forecast>,
}

#[derive(Serialize)]
struct Forecast {
    profile: String,
    /// After each process that would gain has paid for starting the GPU.
    would_save_seconds: f64,
}

impl Row {
    fn add(&mut self, record: &Record, seconds: f64) {
        self.calls += 1;
        self.seconds += seconds;
        self.bytes_moved = self.bytes_moved.saturating_add(record.bytes_moved);
        *self.reasons.entry(record.reason.text()).or_default() += 1;
        if record.reason.is_gpu() {
            self.gpu_calls += 1;
            self.seconds_saved += record.cpu_estimate.map_or(0.0, |estimate| estimate - record.seconds);
        }
    }
}

/// What the profile's GPU would take off the call's measured time, if anything.
fn saving(record: &Record, profile: &Profile) -> Option<f64> {
    use Reason::*;
    let could =
        matches!(record.reason, NoGpu | CpuFaster | CpuMode | StartUp | LeftToProgram | Busy | BelowMinSize | Blocked);
    let work = could.then(|| record.call.work().ok())??;
    let decision = cost::decide(&work, &profile.machine(), &Settings::default(), Mode::Auto);
    Some(record.seconds - decision.gpu_seconds?).filter(|&saving| decision.reason != OutOfMemory && saving > 0.0)
}

/// The totals of the records so far.
#[derive(Default)]
pub struct Totals<'a> {
    profile: Option<&'a Profile>,
    nesting: Nesting,
    rows: HashMap<Name, Row>,
    total: Row,
    savings_by_routine: HashMap<Name, f64>,
    savings_by_process: BTreeMap<u32, f64>,
    /// When the first call began.
    pub origin: Option<u64>,
}

impl<'a> Totals<'a> {
    pub fn new(profile: Option<&'a Profile>) -> Self {
        Self { profile, ..Self::default() }
    }

    pub fn add(&mut self, record: &Record) {
        let (name, inner) = (record.call.name, self.nesting.claim(record));
        let own_seconds = (record.seconds - inner.seconds).max(0.0);
        self.rows.entry(name).or_default().add(record, own_seconds);
        self.total.add(record, own_seconds);
        self.origin = Some(self.origin.unwrap_or(u64::MAX).min(record.start));
        let (by_process, mut savings) = (self.savings_by_process.entry(record.process).or_default(), inner.savings);
        if let Some(saving) = self.profile.and_then(|profile| saving(record, profile)) {
            // An offloaded call makes no inner ones, so its saving takes the place of theirs.
            let replaced = std::mem::replace(&mut savings, vec![(name, saving)]);
            for (name, change) in replaced.into_iter().map(|(name, saving)| (name, -saving)).chain([(name, saving)]) {
                *self.savings_by_routine.entry(name).or_default() += change;
                *by_process += change;
            }
        }
        self.nesting.push(record, savings);
    }

    pub fn summary(self) -> Summary {
        let Self { profile, savings_by_routine, savings_by_process, .. } = self;
        // Where savings were taken back, rounding can leave a trace of them.
        let would_save = |saving: f64| profile.map(|_| if saving < 1e-9 { 0.0 } else { saving });
        let finished = |(name, row): (Name, Row)| {
            let would_save_seconds = would_save(savings_by_routine.get(&name).copied().unwrap_or(0.0));
            Row { routine: name.to_string(), would_save_seconds, ..row }
        };
        let mut routines: Vec<Row> = self.rows.into_iter().map(finished).collect();
        routines.sort_by(|a, b| b.seconds.total_cmp(&a.seconds).then_with(|| a.routine.cmp(&b.routine)));
        let would_save_seconds = would_save(savings_by_process.values().sum());
        let total = Row { routine: "total".to_owned(), would_save_seconds, ..self.total };
        let forecast = profile.map(|profile| {
            let overhead = StartupAccount::default().remaining(&profile.gpu, true) + profile.gpu.exit_seconds;
            let would_save_seconds =
                savings_by_process.values().fold(0.0, |sum, saving| sum + (saving - overhead).max(0.0));
            Forecast { profile: format!("{} ({})", profile.name, profile.source), would_save_seconds }
        });
        Summary { routines, total, processes: savings_by_process.len(), forecast }
    }
}

impl Summary {
    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if self.routines.is_empty() {
            return writeln!(out, "offblas: no call was intercepted; `offblas doctor` checks R and Python");
        }
        let mut line = |[routine, calls, gpu, time, moved, saved, would_save, why]: [&str; 8]| {
            let would_save = if self.forecast.is_some() { format!("{would_save:>12}") } else { String::new() };
            let line = format!("{routine:<8}{calls:>10}{gpu:>9}{time:>11}{moved:>11}{saved:>12}{would_save}  {why}");
            writeln!(out, "{}", line.trim_end())
        };
        line(["routine", "calls", "on GPU", "time", "moved", "est. saved", "would save", "why"])?;
        for row in self.routines.iter().chain([&self.total]) {
            let mut reasons: Vec<_> = row.reasons.iter().filter(|_| row.routine != "total").collect();
            reasons.sort_by(|a, b| b.1.cmp(a.1));
            let why = reasons.iter().map(|(reason, calls)| format!("{calls} {reason}")).collect::<Vec<_>>().join(", ");
            let [time, saved, would_save] =
                [row.seconds, row.seconds_saved, row.would_save_seconds.unwrap_or(0.0)].map(units::seconds);
            let (calls, gpu, moved) =
                (row.calls.to_string(), row.gpu_calls.to_string(), units::bytes(row.bytes_moved as f64));
            line([&row.routine, &calls, &gpu, &time, &moved, &saved, &would_save, &why])?;
        }
        self.forecast.iter().try_for_each(|Forecast { profile, would_save_seconds }| {
            writeln!(
                out,
                "With {profile}, about {} less in all, start-up included.",
                units::seconds(*would_save_seconds)
            )
        })
    }
}
