//! The calls of one routine that have not been sent to the report yet.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// A total is sent once it reaches this. It is the most that is lost if a process ends without
/// `exit`.
const SENT_FROM: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Tally {
    calls: AtomicU64,
    nanoseconds: AtomicU64,
}

pub struct Total {
    pub calls: u64,
    pub time: Duration,
}

impl Tally {
    pub const fn new() -> Self {
        Self {
            calls: AtomicU64::new(0),
            nanoseconds: AtomicU64::new(0),
        }
    }

    /// Adds a call, and says whether the total should now be sent.
    pub fn add(&self, time: Duration) -> bool {
        let own = time.as_nanos() as u64;
        self.calls.fetch_add(1, Relaxed);
        let unsent = self.nanoseconds.fetch_add(own, Relaxed) + own;
        Duration::from_nanos(unsent) >= SENT_FROM
    }

    /// Empties it.
    pub fn take(&self) -> Option<Total> {
        let calls = self.calls.swap(0, Relaxed);
        let time = Duration::from_nanos(self.nanoseconds.swap(0, Relaxed));
        (calls > 0).then_some(Total { calls, time })
    }
}
