//! Finds the calls that a traced call made, in bounded memory.
//!
//! A call is traced after those it made, so each thread's latest calls are kept until a later one
//! claims them. When there are too many, the older ones are merged. A call that made thousands may
//! then miss a few of its first.

use super::forecast::Prediction;
use super::losses::Losses;
use super::record::{Interval, Record};
use std::collections::HashMap;

/// For all threads together.
const MOST_SPANS: usize = 1 << 17;

/// Calls of one thread that follow one another.
#[derive(Default)]
pub struct Span {
    /// Of the first.
    start: u64,
    pub seconds: f64,
    /// These two cover the calls that they made too.
    pub prediction: Prediction,
    pub losses: Losses,
}

impl Span {
    pub fn of(record: &Record) -> Self {
        Self {
            start: record.interval.start,
            seconds: record.interval.seconds,
            ..Self::default()
        }
    }

    fn absorb(&mut self, later: Self) {
        self.seconds += later.seconds;
        self.prediction.absorb(later.prediction);
        self.losses.add(&later.losses);
    }
}

#[derive(Default)]
pub struct Nesting {
    /// By process and thread, the calls that no other has claimed.
    unclaimed: HashMap<(u32, u32), Vec<Span>>,
    spans: usize,
}

impl Nesting {
    /// The calls that `record`'s CPU routine made.
    pub fn claim(&mut self, record: &Record) -> Span {
        let Interval {
            start,
            seconds,
            process,
            thread,
        } = record.interval;
        let earlier = self.unclaimed.entry((process, thread)).or_default();
        let mut inner = Span::default();
        while let Some(mut span) =
            earlier.pop_if(|span| span.start >= start && span.seconds < seconds)
        {
            span.absorb(inner);
            inner = span;
            self.spans -= 1;
        }
        inner
    }

    pub fn push(&mut self, record: &Record, span: Span) {
        let Interval {
            process, thread, ..
        } = record.interval;
        self.unclaimed
            .entry((process, thread))
            .or_default()
            .push(span);
        self.spans += 1;
        if self.spans > MOST_SPANS.max(8 * self.unclaimed.len()) {
            let share = (MOST_SPANS / 2 / self.unclaimed.len()).max(4);
            self.unclaimed
                .values_mut()
                .for_each(|spans| merge(spans, share));
            self.spans = self.unclaimed.values().map(Vec::len).sum();
        }
    }
}

/// Leaves at most about `count` spans. The newer half of those stay as they are, and the rest have
/// equal times.
fn merge(spans: &mut Vec<Span>, count: usize) {
    if spans.len() <= count {
        return;
    }
    let newer = spans.split_off(spans.len() - count / 2);
    let longest = spans.iter().map(|span| span.seconds).sum::<f64>() / (count / 4) as f64;
    spans.dedup_by(|next, kept| {
        let fits = kept.seconds + next.seconds <= longest;
        if fits {
            kept.absorb(std::mem::take(next));
        }
        fits
    });
    spans.extend(newer);
    spans.shrink_to_fit();
}

#[cfg(test)]
mod tests {
    use super::super::record::Entry;
    use super::*;

    #[test]
    fn a_call_claims_its_inner_calls_however_many_came_before() {
        let line =
            "offblas: dgemm[cpu] m=1 n=1 k=1 reason=small actual=0.001ms start=0 pid=1 tid=1";
        let small = Entry::parse(line).unwrap().call().unwrap();
        let mut nesting = Nesting::default();
        let mut now = 0;
        for (before, inside, error) in [(500_000, 20_000, 1e-9), (100_000, 400_000, 1e-3)] {
            for _ in 0..before + inside {
                let span = Span {
                    start: now,
                    ..Span::of(&small)
                };
                nesting.push(&small, span);
                now += 2;
                assert!(nesting.spans <= MOST_SPANS);
            }
            let mut outer = small.clone();
            outer.interval.start = now - 2 * inside;
            outer.interval.seconds = 2e-6 * inside as f64;
            let claimed = nesting.claim(&outer).seconds;
            assert!(
                (claimed / (1e-6 * inside as f64) - 1.0).abs() < error,
                "{claimed}"
            );
        }
    }
}
