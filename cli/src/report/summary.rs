//! A trace's totals: for each routine, and for a whole run.

use super::forecast::{Forecast, Savings};
use super::nesting::Nesting;
use super::record::{Entry, Record};
use offblas_core::cost::{Profile, Reason};
use offblas_core::cpu::Kernels;
use offblas_core::registry::name::Name;
use offblas_core::sys::os::epoch_microseconds;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Default, Serialize)]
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

/// Where a run's time went. The calls of all threads and processes are added up.
#[derive(Default, Serialize)]
pub struct Wall {
    pub seconds: f64,
    pub offloaded_seconds: f64,
    pub cpu_seconds: f64,
    pub other_routines_seconds: f64,
    pub start_and_exit_seconds: f64,
    pub rest_seconds: f64,
}

#[derive(Serialize)]
pub struct Summary {
    pub routines: Vec<Row>,
    pub total: Row,
    pub processes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_routines: Vec<OtherRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wall: Option<Wall>,
    /// Those of a slow CPU library, if there was one.
    #[serde(skip)]
    pub kernels: Kernels,
}

impl Row {
    fn add_small(&mut self, calls: u64, seconds: f64) {
        self.calls = self.calls.saturating_add(calls);
        self.seconds += seconds;
        self.inclusive_seconds += seconds;
        let small = self.reasons.entry(Reason::Small.text()).or_default();
        *small = small.saturating_add(calls);
    }

    fn add(&mut self, record: &Record, seconds: f64) {
        self.calls += 1;
        self.seconds += seconds;
        self.inclusive_seconds += record.seconds;
        self.bytes_moved = self.bytes_moved.saturating_add(record.bytes_moved);
        self.bytes_resident = self.bytes_resident.saturating_add(record.bytes_resident);
        *self.reasons.entry(record.reason.text()).or_default() += 1;
        if record.reason.is_gpu() {
            self.gpu_calls += 1;
            self.seconds_saved += record
                .cpu_estimate
                .map_or(0.0, |estimate| estimate - record.seconds);
        }
    }
}

/// The totals of the entries so far.
#[derive(Default)]
pub struct Totals<'a> {
    savings: Option<Savings<'a>>,
    nesting: Nesting,
    rows: HashMap<Name, Row>,
    total: Row,
    others: HashMap<String, OtherRow>,
    wall: Wall,
    processes: HashSet<u32>,
    kernels: Kernels,
    /// When the program began to exit, if it has used the GPU.
    exit: Option<u64>,
    /// When the first call began.
    pub origin: Option<u64>,
}

impl<'a> Totals<'a> {
    pub fn new(profile: Option<&'a Profile>) -> Self {
        Self {
            savings: profile.map(Savings::new),
            ..Self::default()
        }
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Call(record) => self.add_call(&record),
            Entry::Other {
                routine,
                calls,
                seconds,
            } => {
                let row = self.others.entry(routine).or_default();
                row.calls = row.calls.saturating_add(calls);
                row.seconds += seconds;
                self.wall.other_routines_seconds += seconds;
            }
            Entry::Small {
                name,
                calls,
                seconds,
            } => {
                self.rows.entry(name).or_default().add_small(calls, seconds);
                self.total.add_small(calls, seconds);
                self.wall.cpu_seconds += seconds;
            }
            Entry::Exit { start } => self.exit = Some(start),
        }
    }

    fn add_call(&mut self, record: &Record) {
        let inner = self.nesting.claim(record);
        let own_seconds = (record.seconds - inner.seconds).max(0.0);
        self.rows
            .entry(record.call.name)
            .or_default()
            .add(record, own_seconds);
        self.total.add(record, own_seconds);
        let side = if record.reason.is_gpu() {
            &mut self.wall.offloaded_seconds
        } else {
            &mut self.wall.cpu_seconds
        };
        *side += (own_seconds - record.waited_seconds).max(0.0);
        self.wall.start_and_exit_seconds += record.waited_seconds;
        self.origin = Some(self.origin.unwrap_or(u64::MAX).min(record.start));
        self.processes.insert(record.process);
        if record.kernels != Kernels::Tuned {
            self.kernels = record.kernels;
        }
        let savings = self
            .savings
            .as_mut()
            .map(|savings| savings.add(record, inner.savings));
        self.nesting.push(record, savings.unwrap_or_default());
    }

    /// A run that has just ended gives its `wall_seconds`.
    pub fn summary(self, wall_seconds: Option<f64>) -> Summary {
        let savings = self.savings.as_ref();
        let mut wall = self.wall;
        let finished = |(name, row): (Name, Row)| Row {
            routine: name.to_string(),
            would_save_seconds: savings.map(|savings| savings.of_routine(name)),
            ..row
        };
        let mut routines: Vec<Row> = self.rows.into_iter().map(finished).collect();
        routines.sort_by(|a, b| {
            b.seconds
                .total_cmp(&a.seconds)
                .then_with(|| a.routine.cmp(&b.routine))
        });
        let total = Row {
            routine: "total".to_owned(),
            inclusive_seconds: self.total.seconds,
            would_save_seconds: savings.map(Savings::total),
            ..self.total
        };
        let mut other_routines: Vec<_> = self
            .others
            .into_iter()
            .map(|(routine, row)| OtherRow { routine, ..row })
            .collect();
        other_routines.sort_by(|a, b| {
            b.seconds
                .total_cmp(&a.seconds)
                .then_with(|| a.routine.cmp(&b.routine))
        });
        wall.start_and_exit_seconds += self.exit.map_or(0.0, |start| {
            epoch_microseconds().saturating_sub(start) as f64 / 1e6
        });
        let known = wall.offloaded_seconds
            + wall.cpu_seconds
            + wall.other_routines_seconds
            + wall.start_and_exit_seconds;
        Summary {
            routines,
            total,
            processes: self.processes.len(),
            forecast: savings.map(Savings::forecast),
            other_routines,
            wall: wall_seconds.map(|seconds| Wall {
                seconds,
                rest_seconds: (seconds - known).max(0.0),
                ..wall
            }),
            kernels: self.kernels,
        }
    }
}
