//! The copy threads. They spin between tasks that follow closely, and sleep otherwise.

use super::gauge::Gauge;
use super::job::lock;
use super::seating::{Seat, Seating};
use super::undo::Undo;
use super::{Limits, arena, copy, pages};
use crate::device::{Error, Result};
use crate::matrix::{Host, Matrix};
use crossbeam_queue::SegQueue;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Each of our threads spins this long before it sleeps. Any longer, and the CPU library's threads wake up to find
/// every core taken, and two of them land on one.
pub const SPIN: Duration = Duration::from_micros(150);
/// On a core that one of those shares, spinning also uses up the turn that the next piece needs.
const CROWDED_SPIN: Duration = Duration::from_micros(25);
/// With fewer threads than this, the driving thread is worth more copying than polling.
const DRIVER_COPIES_BELOW: usize = 8;

const MEASURE_BYTES: usize = 1 << 20;

/// How many pieces of a chunk are still to be copied.
pub type Countdown = Arc<AtomicUsize>;

/// A piece of a chunk, on its way into or out of a slot.
pub struct Piece {
    pub from: Matrix<Host>,
    pub to: Matrix<Host>,
    /// With the caller's side of the piece, which is saved first.
    pub undo: Option<(Arc<Undo>, Matrix<Host>)>,
    pub gauge: Option<Arc<Gauge>>,
    pub countdown: Countdown,
}

/// Work that is done when there is no piece to copy.
pub enum Chore {
    Populate(Range<usize>),
    Save(Arc<Undo>, Matrix<Host>),
    Measure(Arc<Gauge>, Matrix<Host>),
}

#[derive(Default)]
struct Board {
    pieces: SegQueue<Piece>,
    chores: SegQueue<Chore>,
    /// Tasks queued or running.
    unfinished: AtomicUsize,
    /// Threads numbered from here on stay asleep.
    on_duty: AtomicUsize,
    disbanded: AtomicBool,
    /// A task of this call has panicked.
    has_failed: AtomicBool,
    is_crowded: AtomicBool,
    seating: Seating,
    /// For the caller, whereas the crew has its own list and takes no lock.
    roster: Mutex<Vec<Thread>>,
}

impl Board {
    /// Runs one task, if there is any.
    fn work(&self) -> bool {
        self.piece() || self.chore()
    }

    fn piece(&self) -> bool {
        let Some(piece) = self.pieces.pop() else { return false };
        self.attempt(|| {
            if let Some((undo, callers)) = piece.undo {
                undo.save(callers);
            }
            // SAFETY: promised to `Crew::copy`.
            unsafe { copy::stored(piece.from, piece.to) };
            // The copy fetches faster than this would, and leaves the values in the cache.
            if let Some(gauge) = piece.gauge {
                gauge.measure(piece.from);
            }
            piece.countdown.fetch_sub(1, Release);
        });
        true
    }

    fn chore(&self) -> bool {
        let Some(chore) = self.chores.pop() else { return false };
        self.attempt(|| match chore {
            Chore::Populate(addresses) => pages::populate(addresses),
            Chore::Save(undo, block) => undo.save(block),
            Chore::Measure(gauge, block) => gauge.measure(block),
        });
        true
    }

    /// A task that panics counts as finished, or its call would wait for ever, and fails that call.
    fn attempt(&self, task: impl FnOnce()) {
        if catch_unwind(AssertUnwindSafe(task)).is_err() {
            self.has_failed.store(true, Relaxed);
        }
        self.unfinished.fetch_sub(1, Release);
    }

    fn serve(&self, number: usize) {
        let (mut busy_at, mut seat) = (Instant::now(), Seat::default());
        while !self.disbanded.load(Relaxed) {
            self.seating.take(number, &mut seat);
            let on_duty = number < self.on_duty.load(Relaxed);
            if on_duty && self.work() {
                busy_at = Instant::now();
            } else if on_duty && busy_at.elapsed() < if self.is_crowded.load(Relaxed) { CROWDED_SPIN } else { SPIN } {
                poll();
            } else {
                thread::park();
                busy_at = Instant::now();
            }
        }
    }
}

/// One turn of a spin that keeps its core. The OpenBLAS in NumPy's wheels spins for a tenth of a second after
/// each call without ever yielding, so a thread that yields to it loses a whole time slice.
pub fn poll() {
    (0..8).for_each(|_| std::hint::spin_loop());
}

/// One turn of a spin that lets the thread being waited for run, should it share this core.
pub fn pause() {
    poll();
    thread::yield_now();
}

#[derive(Default)]
pub struct Crew {
    board: Arc<Board>,
    workers: Vec<Thread>,
}

impl Crew {
    /// Sets how many threads work, the calling one included. It makes do with those it can start.
    pub fn muster(&mut self, limits: Limits) {
        let wanted = limits.threads.saturating_sub(1);
        while self.workers.len() < wanted && arena::headroom().is_ok() {
            let (board, number) = (Arc::clone(&self.board), self.workers.len());
            let builder = thread::Builder::new().name("offblas-copy".to_owned()).stack_size(256 << 10);
            let Ok(worker) = builder.spawn(move || board.serve(number)) else { break };
            self.workers.push(worker.thread().clone());
            lock(&self.board.roster).push(worker.thread().clone());
        }
        self.board.has_failed.store(false, Relaxed);
        self.board.is_crowded.store(limits.is_crowded, Relaxed);
        self.board.seating.deal(self.workers.len(), limits.is_crowded);
        self.board.on_duty.store(wanted.min(self.workers.len()), Relaxed);
    }

    /// # Safety
    /// Each piece meets the terms of [`copy::stored`] until its countdown is zero or [`Foreman::settle`] returns.
    pub unsafe fn copy(&self, pieces: Vec<Piece>) {
        self.board.unfinished.fetch_add(pieces.len(), Relaxed);
        pieces.into_iter().for_each(|piece| self.board.pieces.push(piece));
        self.wake();
    }

    pub fn prepare(&self, chores: impl Iterator<Item = Chore>) {
        for chore in chores {
            self.board.unfinished.fetch_add(1, Relaxed);
            self.board.chores.push(chore);
        }
        self.wake();
    }

    fn wake(&self) {
        self.workers.iter().take(self.board.on_duty.load(Relaxed)).for_each(Thread::unpark);
    }

    /// Lets the driving thread run a task while it waits, if the crew is small.
    pub fn help(&self) -> bool {
        self.board.on_duty.load(Relaxed) + 1 < DRIVER_COPIES_BELOW && self.board.work()
    }

    /// Returns once `gauge` has seen all of `matrix`.
    pub fn measure(&self, gauge: &Arc<Gauge>, matrix: Matrix<Host>) {
        self.prepare(matrix.split(MEASURE_BYTES).map(|block| Chore::Measure(Arc::clone(gauge), matrix.block(&block))));
        while self.board.unfinished.load(Acquire) > 0 {
            if !self.board.work() {
                pause();
            }
        }
    }

    pub fn health(&self) -> Result<()> {
        if self.board.has_failed.load(Relaxed) { Err(Error::Failed("a copy thread failed".to_owned())) } else { Ok(()) }
    }

    pub fn foreman(&self) -> Foreman {
        Foreman(Arc::clone(&self.board))
    }
}

/// Wakes or stops a crew from any thread.
pub struct Foreman(Arc<Board>);

impl Foreman {
    pub fn seating(&self) -> &Seating {
        &self.0.seating
    }

    /// Gets this many threads ready, as [`Crew::muster`] counts them, while the driving one is still waking up.
    /// That one wakes them from the other end.
    pub fn rouse(&self, threads: usize) {
        let roster = lock(&self.0.roster);
        let wanted = threads.saturating_sub(1).min(roster.len());
        self.0.on_duty.fetch_max(wanted, Relaxed);
        roster[..wanted].iter().rev().for_each(Thread::unpark);
    }

    /// Drops the queued tasks and waits for the running ones.
    pub fn settle(&self) {
        while self.0.pieces.pop().is_some() || self.0.chores.pop().is_some() {
            self.0.unfinished.fetch_sub(1, Relaxed);
        }
        while self.0.unfinished.load(Acquire) > 0 {
            pause();
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.disbanded.store(true, Relaxed);
        self.workers.iter().for_each(Thread::unpark);
    }
}
