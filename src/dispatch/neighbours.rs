//! The other processes that use the GPU through offblas, such as a program's parallel workers.
//!
//! They count one another by locks on bytes of the driver's device file. One range of bytes is the
//! queue of processes that are starting, in which a ticket's offset is its time. Each GPU has a
//! range for the processes that have a context on it, and one for those that are in a call.

use super::hooks::{POLL, go_on};
use crate::config::Settings;
use crate::device::{self, Attributes};
use crate::sys::byte_locks::{ByteLocks, Lock};
use crate::sys::os;
use once_cell::race::OnceBool;
use std::ffi::OsString;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// The processes that are counted in each range.
const MOST_PROCESSES: i64 = 1024;
/// A ticket that is older than this may be that of a suspended process, and holds up no other.
const LONGEST_TURN: Duration = Duration::from_secs(5);
/// The offset of the GPUs' ranges, which is beyond any time in microseconds.
const FIRST_GPU: i64 = 1 << 60;
/// What allocations leave free for the others' contexts and kernels, on a card of four times as
/// much or more.
const RESERVE_BYTES: usize = 1 << 30;
/// What a new context has to leave free, on a card of three times as much or more.
const WORKING_BYTES: usize = 4 << 30;

/// This process's own, once it has begun to start.
static OWN: OnceLock<Own> = OnceLock::new();
static GPU: OnceLock<Gpu> = OnceLock::new();

struct Own {
    locks: ByteLocks,
    /// When it began to start, if others were starting then.
    queued_at: Option<i64>,
}

/// The first GPU of this process.
struct Gpu {
    contexts: Range<i64>,
    calls: Range<i64>,
    memory_bytes: usize,
}

/// A place in the queue. The driver makes contexts one at a time, and if it is asked for several
/// at once, it finishes none before the last.
pub struct Ticket(Option<Lock<'static>>);

fn open(settings: &Settings) -> Option<ByteLocks> {
    if settings.ignores_neighbours {
        return None;
    }
    ByteLocks::open(&device::shared_file()?)
}

fn queue_before(time: i64) -> Range<i64> {
    (time - LONGEST_TURN.as_micros() as i64).max(0)..time
}

fn now() -> i64 {
    os::epoch_microseconds() as i64
}

/// Whether this is a worker of joblib's. It ends one whose memory grows by 300 MB after the first
/// task, as that of a start in the background would.
pub fn has_memory_watched() -> bool {
    static IS_WATCHED: OnceBool = OnceBool::new();
    let is_launcher = |word: OsString| word.as_encoded_bytes().ends_with(b".popen_loky_posix");
    IS_WATCHED.get_or_init(|| std::env::args_os().any(is_launcher))
}

/// Whether this process has begun to start behind others.
pub fn has_queued() -> bool {
    OWN.get().is_some_and(|own| own.queued_at.is_some())
}

/// The processes that are still to start before this one.
pub fn ahead(settings: &Settings) -> usize {
    let count = |locks: &ByteLocks, time| locks.count(queue_before(time));
    match OWN.get() {
        Some(own) => own.queued_at.map_or(0, |time| count(&own.locks, time)),
        None => open(settings).map_or(0, |locks| count(&locks, now())),
    }
}

impl Ticket {
    pub fn take(settings: &Settings) -> Self {
        let time = now();
        if OWN.get().is_none()
            && let Some(locks) = open(settings)
        {
            let queued_at = (locks.count(queue_before(time)) > 0).then_some(time);
            OWN.get_or_init(|| Own { locks, queued_at });
        }
        Self(
            OWN.get()
                .and_then(|own| own.locks.take(time..time + MOST_PROCESSES)),
        )
    }

    pub fn await_turn(&self) -> device::Result<()> {
        let (Some(own), Some(ticket)) = (OWN.get(), &self.0) else {
            return Ok(());
        };
        let start = Instant::now();
        while own.locks.count(queue_before(ticket.offset)) > 0 && start.elapsed() < LONGEST_TURN {
            go_on()?;
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

/// Says which GPU the other functions are about.
pub fn choose(gpu: &Attributes) {
    // Every release must find the same ranges for a GPU.
    let digits = gpu.bus.chars().filter_map(|letter| letter.to_digit(16));
    let address = digits.fold(0, |number, digit| {
        (number * 16 + i64::from(digit)) % (1 << 40)
    });
    let first = FIRST_GPU + address * 2 * MOST_PROCESSES;
    let middle = first + MOST_PROCESSES;
    GPU.get_or_init(|| Gpu {
        contexts: first..middle,
        calls: middle..middle + MOST_PROCESSES,
        memory_bytes: gpu.memory_bytes,
    });
}

fn own_gpu() -> Option<(&'static ByteLocks, &'static Gpu)> {
    Some((&OWN.get()?.locks, GPU.get()?))
}

pub fn have_contexts() -> bool {
    own_gpu().is_some_and(|(locks, gpu)| locks.count(gpu.contexts.clone()) > 0)
}

/// Whether this process may keep a new context that leaves so many bytes `free`.
pub fn have_room(free: usize) -> bool {
    GPU.get()
        .is_none_or(|gpu| free >= WORKING_BYTES.min(gpu.memory_bytes / 3))
}

/// Has this process counted among those with a context, while the lock is held.
pub fn announce_context() -> Option<Lock<'static>> {
    own_gpu().and_then(|(locks, gpu)| locks.take(gpu.contexts.clone()))
}

/// The device memory that allocations are to leave free.
pub fn reserve() -> usize {
    GPU.get()
        .filter(|_| have_contexts())
        .map_or(0, |gpu| RESERVE_BYTES.min(gpu.memory_bytes / 4))
}

/// How many of them are in a call.
pub fn in_calls() -> usize {
    own_gpu().map_or(0, |(locks, gpu)| locks.count(gpu.calls.clone()))
}

/// Has this process counted among those, while the lock is held.
pub fn announce_call() -> Option<Lock<'static>> {
    own_gpu().and_then(|(locks, gpu)| locks.take(gpu.calls.clone()))
}
