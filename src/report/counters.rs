//! Totals for each routine.

use crate::dispatch::Outcome;
use crate::registry::name::Name;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

/// The header's `offblas_counter`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Row {
    routine: [u8; 16],
    pub cpu_calls: u64,
    pub gpu_calls: u64,
    pub bytes_moved: u64,
    pub cpu_seconds: f64,
    pub gpu_seconds: f64,
    /// The CPU's estimate for the offloaded calls, less the time they took.
    pub seconds_saved: f64,
}

impl Row {
    pub fn is_of(&self, name: Name) -> bool {
        self.routine == padded(&name.to_string())
    }
}

pub(super) fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or(0))
}

/// In [`Row`]'s order, with times in nanoseconds.
static TOTALS: [[AtomicI64; 6]; Name::INDICES] =
    [const { [const { AtomicI64::new(0) }; 6] }; Name::INDICES];

pub fn record(name: Name, outcome: &Outcome, actual: Duration) {
    let moved = outcome.traffic.moved as i64;
    let time = actual.as_nanos() as i64;
    let amounts = match (
        outcome.decision.reason.is_gpu(),
        outcome.decision.cpu_seconds,
    ) {
        (true, estimate) => [
            0,
            1,
            moved,
            0,
            time,
            estimate.map_or(0, |seconds| (seconds * 1e9) as i64 - time),
        ],
        (false, _) => [1, 0, moved, time, 0, 0],
    };
    for (total, amount) in TOTALS[name.index()]
        .iter()
        .zip(amounts)
        .filter(|&(_, amount)| amount != 0)
    {
        total.fetch_add(amount, Relaxed);
    }
}

/// For the routines that have been called.
pub fn read() -> impl Iterator<Item = Row> {
    let counter = |name: Name| {
        let [cpu_calls, gpu_calls, bytes_moved, times @ ..] = TOTALS[name.index()]
            .each_ref()
            .map(|total| total.load(Relaxed));
        let [cpu_calls, gpu_calls, bytes_moved] =
            [cpu_calls, gpu_calls, bytes_moved].map(|count| count as u64);
        let [cpu_seconds, gpu_seconds, seconds_saved] =
            times.map(|nanoseconds| nanoseconds as f64 / 1e9);
        Row {
            routine: padded(&name.to_string()),
            cpu_calls,
            gpu_calls,
            bytes_moved,
            cpu_seconds,
            gpu_seconds,
            seconds_saved,
        }
    };
    Name::all()
        .filter(|name| {
            TOTALS[name.index()][..2]
                .iter()
                .any(|calls| calls.load(Relaxed) > 0)
        })
        .map(counter)
}

pub fn reset() {
    TOTALS
        .iter()
        .flatten()
        .for_each(|total| total.store(0, Relaxed));
}
