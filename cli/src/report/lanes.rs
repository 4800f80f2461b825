//! Turns the times of many threads and processes into shares of the wall time.
//!
//! A second of the program's first thread is a second of the run. Any other thread is taken to work
//! from its first call to its last, and shares each second with the others that are working then.

use super::record::Interval;
use std::collections::HashMap;

/// In seconds.
#[derive(Clone, Copy, Default)]
pub struct Parts {
    pub offloaded: f64,
    pub cpu: f64,
    pub other_routines: f64,
    pub start_and_exit: f64,
    /// What offblas's own CPU algorithms have saved.
    pub gain_without_gpu: f64,
    /// What the run's GPU has saved on top of that, and what the profile's would.
    pub gain_of_gpu: f64,
    pub gain_of_profile: f64,
}

impl Parts {
    fn add(&mut self, other: &Self, weight: f64) {
        self.offloaded += weight * other.offloaded;
        self.cpu += weight * other.cpu;
        self.other_routines += weight * other.other_routines;
        self.start_and_exit += weight * other.start_and_exit;
        self.gain_without_gpu += weight * other.gain_without_gpu;
        self.gain_of_gpu += weight * other.gain_of_gpu;
        self.gain_of_profile += weight * other.gain_of_profile;
    }

    pub fn in_linear_algebra(&self) -> f64 {
        self.offloaded + self.cpu + self.other_routines + self.start_and_exit
    }
}

/// One thread.
struct Lane {
    /// In microseconds since 1970. The first is the earlier.
    first: u64,
    last: u64,
    parts: Parts,
}

#[derive(Default)]
pub struct Lanes(HashMap<(u32, u32), Lane>);

impl Lanes {
    /// Those of the thread that was at work in this interval.
    pub fn parts(&mut self, interval: &Interval) -> &mut Parts {
        let first = interval.start.min(u64::MAX - 1);
        let last = first.saturating_add(((interval.seconds * 1e6) as u64).max(1));
        let key = (interval.process, interval.thread);
        let lane = self.0.entry(key).or_insert(Lane {
            first,
            last,
            parts: Parts::default(),
        });
        lane.first = lane.first.min(first);
        lane.last = lane.last.max(last);
        &mut lane.parts
    }

    /// For a run whose first thread is that of the `main` process. Without one, no thread is known
    /// to hold up the others.
    pub fn on_wall(&self, main: Option<u32>) -> Parts {
        let is_main = |key: &(u32, u32)| main.map(|main| (main, main)) == Some(*key);
        let others = self.0.iter().filter(|(key, _)| !is_main(key));
        let shares = Shares::of(others.map(|(_, lane)| lane));
        let mut all = Parts::default();
        for (key, lane) in &self.0 {
            let weight = if is_main(key) {
                1.0
            } else {
                shares.weight(lane)
            };
            all.add(&lane.parts, weight);
        }
        all
    }
}

/// For each time at which a lane begins or ends, the microseconds that a lane would have had to
/// itself by then.
struct Shares(HashMap<u64, f64>);

impl Shares {
    fn of<'a>(lanes: impl Iterator<Item = &'a Lane>) -> Self {
        let mut changes = Vec::from_iter(lanes.flat_map(|lane| [(lane.first, 1), (lane.last, -1)]));
        changes.sort_unstable();
        let mut shares = HashMap::new();
        let mut before = 0;
        let mut working = 0;
        let mut share = 0.0;
        for (time, change) in changes {
            if working > 0 {
                share += (time - before) as f64 / f64::from(working);
            }
            shares.insert(time, share);
            before = time;
            working += change;
        }
        Self(shares)
    }

    fn weight(&self, lane: &Lane) -> f64 {
        (self.0[&lane.last] - self.0[&lane.first]) / (lane.last - lane.first) as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_share_their_seconds_and_the_first_thread_does_not() {
        let mut lanes = Lanes::default();
        // The parent works before and after four workers, of which one takes twice as long.
        let calls = [
            (1, 0, 1),
            (2, 1, 2),
            (3, 1, 2),
            (4, 1, 2),
            (5, 1, 4),
            (1, 5, 1),
        ];
        for (process, start, seconds) in calls {
            let interval = Interval {
                start: start * 1_000_000,
                seconds: seconds.into(),
                process,
                thread: process,
            };
            lanes.parts(&interval).cpu += interval.seconds;
        }
        assert!((lanes.on_wall(Some(1)).cpu - 6.0).abs() < 1e-9);
    }
}
