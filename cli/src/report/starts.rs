//! Replays each process's decision to start the GPU, for a forecast.

use super::record::Record;
use offblas_core::config::Settings;
use offblas_core::cost::{Admission, GpuRates, Reason, StartupAccount};
use std::collections::{BTreeMap, HashMap};

/// How far back a start looks for others that it has to wait for.
const QUEUE_SECONDS: u64 = 5;

/// What one process has done about the GPU.
#[derive(Clone, Copy, Default)]
pub struct Process {
    account: StartupAccount,
    /// It was forked after its parent's start.
    is_shut_out: bool,
    /// When a start that has queued behind others ends, in seconds since 1970.
    ready_at: Option<f64>,
}

impl Process {
    fn has_begun(&self) -> bool {
        self.account.begun > 0.0
    }
}

/// What becomes of a call that the started GPU would win.
pub struct Verdict {
    /// Why it stays on the CPU, if it does.
    pub kept: Option<Reason>,
    /// The seconds that it waits for the start, and that the start adds to the exit.
    pub cost: f64,
}

pub struct Starts {
    gpu: GpuRates,
    is_eager: bool,
    processes: HashMap<u32, Process>,
    /// By the second in which a start has begun, and its process, when the driver has made its
    /// context.
    turns: BTreeMap<(u64, u32), f64>,
}

impl Starts {
    pub fn new(gpu: GpuRates, settings: &Settings) -> Self {
        Self {
            gpu,
            is_eager: settings.eager_start,
            processes: HashMap::new(),
            turns: BTreeMap::new(),
        }
    }

    /// The one that has made the call.
    pub fn process(&mut self, record: &Record) -> &mut Process {
        let parent = record
            .forked_from
            .and_then(|parent| self.processes.get(&parent));
        let inherited = parent.map_or(Process::default(), |parent| Process {
            is_shut_out: parent.is_shut_out || parent.has_begun(),
            ..*parent
        });
        self.processes
            .entry(record.interval.process)
            .or_insert(inherited)
    }

    /// The seconds that a `process` which begins to start `now` waits for others. Calls are traced
    /// as they end, so some that began just after it count too.
    fn queue(&mut self, process: u32, now: f64) -> f64 {
        let second = now as u64;
        let recent = (second.saturating_sub(QUEUE_SECONDS), 0)..=(second, u32::MAX);
        let others = self
            .turns
            .range(recent)
            .filter(|((_, other), _)| *other != process);
        let begins = others.map(|(_, &end)| end).fold(now, f64::max);
        let turn = StartupAccount::wait_behind(1, &self.gpu) - self.gpu.start_seconds;
        self.turns.insert((second, process), begins + turn);
        begins - now
    }

    /// For a call that is estimated to take `cpu_seconds` on the CPU, and `saving` less on the GPU.
    pub fn admit(
        &mut self,
        record: &Record,
        cpu_seconds: f64,
        saving: f64,
        with_solver: bool,
    ) -> Verdict {
        let gpu = self.gpu;
        let now = record.interval.start as f64 / 1e6;
        let mut process = *self.process(record);
        if process.is_shut_out {
            return Verdict {
                kept: Some(Reason::Forked),
                cost: 0.0,
            };
        }
        let saving = if self.is_eager { f64::INFINITY } else { saving };
        let was_begun = process.has_begun();
        let mut wait = process.account.remaining(&gpu, with_solver);
        let mut is_admitted = process.account.admit(saving, &gpu, with_solver) == Admission::Now;
        let begins = !was_begun && (is_admitted || process.has_begun());
        if begins {
            let queued = self.queue(record.interval.process, now);
            process.ready_at = (queued > 0.0).then_some(now + queued + wait);
        }
        if let Some(ready_at) = process.ready_at {
            wait = (ready_at - now).max(0.0);
            is_admitted = saving >= wait;
            process.account.settle(&gpu, with_solver);
        }
        if is_admitted {
            process.account.settle(&gpu, with_solver);
            process.ready_at = None;
        } else {
            process.account.pass(cpu_seconds);
        }
        *self.process(record) = process;
        let exit = if begins { gpu.exit_seconds } else { 0.0 };
        Verdict {
            kept: (!is_admitted).then_some(Reason::StartUp),
            cost: exit + if is_admitted { wait } else { 0.0 },
        }
    }
}
