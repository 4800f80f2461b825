//! Where the time of a program's own calls has gone, and why: in this process, and in its workers.
//! The calls that a routine makes are folded into it. The status and the profiles read this.

use super::counters::padded;
use crate::config::LEDGER_VARIABLE;
use crate::cost::Reason;
use crate::registry::name::Name;
use crate::sys::replaceable::Replaceable;
use crate::sys::shared_memory::{self, Words};
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::*};

/// Another release numbers the routines differently.
const FILE_NAME: &CStr = {
    let name = concat!("offblas-", env!("CARGO_PKG_VERSION"), "\0");
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    }
};
/// Far more than a program has pairs of a routine and a reason.
const ROWS: usize = 512;
/// A row's key, its calls, and its three times in nanoseconds.
const ROW_WORDS: usize = 5;
/// The first word counts the calls of all rows.
const WORDS: usize = 1 + ROWS * ROW_WORDS;

/// The header's `offblas_time`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Row {
    routine: [u8; 16],
    reason: [u8; 24],
    in_workers: u64,
    pub calls: u64,
    cpu_seconds: f64,
    gpu_seconds: f64,
    pub lost_seconds: f64,
}

impl Row {
    pub(super) fn new(
        name: Name,
        reason: Reason,
        in_workers: bool,
        calls: u64,
        times: &Times,
    ) -> Self {
        Self {
            routine: padded(&name.to_string()),
            reason: padded(reason.text()),
            in_workers: in_workers.into(),
            calls,
            cpu_seconds: times.cpu,
            gpu_seconds: times.gpu,
            lost_seconds: times.lost,
        }
    }
}

/// In seconds.
pub struct Times {
    pub cpu: f64,
    pub gpu: f64,
    /// What the GPU would have saved.
    pub lost: f64,
}

struct Ledger {
    words: Words,
    /// The process that has made it, unless it was opened by its path.
    owner: Option<u32>,
    path: Option<PathBuf>,
}

static CURRENT: Replaceable<Ledger> = Replaceable::new();

fn current() -> Option<&'static Ledger> {
    if CURRENT.get().is_none() {
        CURRENT.set_first(Ledger::inherited().or_else(Ledger::private)?);
    }
    CURRENT.get()
}

impl Ledger {
    fn inherited() -> Option<Self> {
        let path = PathBuf::from(std::env::var_os(LEDGER_VARIABLE)?);
        Some(Self {
            words: shared_memory::open(&path, FILE_NAME, WORDS)?,
            owner: None,
            path: Some(path),
        })
    }

    fn private() -> Option<Self> {
        Some(Self {
            words: shared_memory::with_children(WORDS)?,
            owner: Some(std::process::id()),
            path: None,
        })
    }

    fn is_own(&self) -> bool {
        self.owner == Some(std::process::id())
    }

    fn rows(&self) -> &'static [[AtomicU64; ROW_WORDS]] {
        self.words[1..].as_chunks().0
    }
}

/// The path by which the workers that start from now on find the ledger. A process that is itself
/// a worker passes on its parent's, unless it `needs_its_own`.
pub fn share(needs_its_own: bool) -> Option<&'static Path> {
    let before = current()?;
    if before.path.is_some() && (before.is_own() || !needs_its_own) {
        return before.path.as_deref();
    }
    if !before.is_own() && !needs_its_own {
        return None;
    }
    let (words, path) = shared_memory::by_path(FILE_NAME, WORDS)?;
    if before.is_own() {
        for (word, old) in words.iter().zip(before.words) {
            word.store(old.load(Relaxed), Relaxed);
        }
    }
    let shared = Ledger {
        words,
        owner: Some(std::process::id()),
        path: Some(path),
    };
    CURRENT.replace(shared).path.as_deref()
}

pub fn add(name: Name, reason: Reason, times: &Times) {
    let Some(ledger) = current() else { return };
    let pair = name.index() * Reason::ALL.len() + reason as usize;
    let key = 1 + 2 * pair + usize::from(!ledger.is_own());
    let mut rows = ledger.rows().iter().cycle().skip(key % ROWS).take(ROWS);
    let row = rows.find(|[found, ..]| {
        let taken = found.compare_exchange(0, key as u64, Relaxed, Relaxed);
        taken.is_ok() || taken == Err(key as u64)
    });
    let Some([_, calls, totals @ ..]) = row else {
        return;
    };
    calls.fetch_add(1, Relaxed);
    for (total, seconds) in totals.iter().zip([times.cpu, times.gpu, times.lost]) {
        total.fetch_add((seconds * 1e9) as u64, Relaxed);
    }
    ledger.words[0].fetch_add(1, Release);
}

/// It grows with every call that is added.
pub fn call_count() -> Option<&'static AtomicU64> {
    current().map(|ledger| &ledger.words[0])
}

pub fn read() -> impl Iterator<Item = (Reason, Row)> {
    let rows = current().map_or(&[][..], Ledger::rows);
    rows.iter().filter_map(|row| {
        let [key, calls, times @ ..] = row.each_ref().map(|word| word.load(Relaxed));
        let key = (key as usize).checked_sub(1)?;
        let name = Name::all().nth(key / 2 / Reason::ALL.len())?;
        let reason = Reason::ALL[key / 2 % Reason::ALL.len()];
        let [cpu, gpu, lost] = times.map(|time| time as f64 / 1e9);
        let row = Row::new(name, reason, key % 2 == 1, calls, &Times { cpu, gpu, lost });
        Some((reason, row))
    })
}
