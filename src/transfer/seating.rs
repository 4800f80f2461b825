//! Places our threads when the CPU library's have the cores.
//!
//! After each of its calls, OpenBLAS's threads spin for a tenth of a second on every core but the caller's. With no
//! idle core to choose, the kernel wakes our threads on top of one another, and a call of half a millisecond takes
//! several. So the GPU thread is woken on the caller's core while the caller sleeps, and no two copy threads may
//! use the same one. All of this is advice: a refusal changes only the speed.

use super::job::lock;
use crate::cpu::affinity::{Cores, THIS_THREAD};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::*};

fn current_core() -> Option<usize> {
    // SAFETY: it has no preconditions.
    unsafe { libc::sched_getcpu() }.try_into().ok()
}

/// The cores are dealt out in turn among so many `hands`, of which the last is to spare.
#[derive(Clone, Copy, PartialEq)]
struct Deal {
    cores: Cores,
    hands: usize,
    /// The GPU thread's, if the threads are to keep apart.
    taken: Option<usize>,
}

impl Deal {
    fn for_copier(self, number: usize) -> Cores {
        let hand = |first| {
            Cores::of(self.cores.each().skip(first).step_by(self.hands).filter(|&core| Some(core) != self.taken))
        };
        self.taken.and_then(|_| hand(number).or_else(|| hand(self.hands - 1))).unwrap_or(self.cores)
    }
}

#[derive(Default)]
enum Driver {
    #[default]
    Busy,
    Idle(libc::pid_t),
    /// Held to a caller's core until it wakes, and then to have these again.
    Held(Cores),
}

#[derive(Default)]
pub struct Seating {
    driver: Mutex<Driver>,
    deal: Mutex<Option<Deal>>,
    /// Counts the deals, so that a copy thread need not lock to see that there is no new one.
    deals: AtomicUsize,
}

/// What a copy thread has made of the deals so far.
#[derive(Default)]
pub struct Seat {
    deals: usize,
    cores: Option<Cores>,
}

impl Seating {
    /// For the GPU thread's wait for work. It is not held for any longer, since a thread that it starts, perhaps
    /// the CPU library's, would inherit that.
    pub fn idle<T>(&self, wait: impl FnOnce() -> T) -> T {
        // SAFETY: it has no preconditions.
        *lock(&self.driver) = Driver::Idle(unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t);
        let woken_by = wait();
        if let Driver::Held(cores) = std::mem::take(&mut *lock(&self.driver)) {
            cores.impose(THIS_THREAD);
        }
        woken_by
    }

    /// For a caller that is about to wake the GPU thread and sleep.
    pub fn offer_own_core(&self) {
        let mut driver = lock(&self.driver);
        if let Driver::Idle(thread) = *driver
            && let Some((cores, own)) = Cores::allowed(thread).zip(current_core())
            && let Some(own) = Cores::of(cores.each().filter(|&core| core == own))
        {
            own.impose(thread);
            *driver = Driver::Held(cores);
        }
    }

    /// For the GPU thread, at the start of a call.
    pub fn deal(&self, copiers: usize, is_crowded: bool) {
        if !is_crowded && self.deals.load(Relaxed) == 0 {
            return;
        }
        let taken = current_core().filter(|_| is_crowded);
        let deal = Cores::allowed(THIS_THREAD).map(|cores| Deal { cores, hands: copiers + 1, taken });
        if std::mem::replace(&mut *lock(&self.deal), deal) != deal {
            self.deals.fetch_add(1, Release);
        }
    }

    /// Moves a copy thread to its cores, if they have changed.
    pub fn take(&self, number: usize, seat: &mut Seat) {
        let deals = self.deals.load(Acquire);
        if std::mem::replace(&mut seat.deals, deals) != deals {
            let deal = *lock(&self.deal);
            let cores = deal.map(|deal| deal.for_copier(number));
            if let Some(cores) = cores.filter(|_| std::mem::replace(&mut seat.cores, cores) != cores) {
                cores.impose(THIS_THREAD);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copy_threads_share_no_core_with_each_other_or_the_gpu_thread() {
        for (allowed, copiers) in [(0..16, 14), (0..16, 3), (60..190, 14), (4..6, 1), (0..15, 14)] {
            let cores = Cores::of(allowed.clone()).unwrap();
            for taken in allowed.clone() {
                let deal = Deal { cores, hands: copiers + 1, taken: Some(taken) };
                let mut used: Vec<_> =
                    (0..copiers).flat_map(|number| deal.for_copier(number).each()).chain([taken]).collect();
                used.sort_unstable();
                assert!(used.is_sorted_by(|a, b| a < b) && used.iter().all(|core| allowed.contains(core)), "{used:?}");
                assert!(Deal { taken: None, ..deal }.for_copier(0) == cores);
            }
        }
    }
}
