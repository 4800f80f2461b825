//! The calls that each reason has kept from the GPU, and the seconds that this has lost.

use offblas_core::cost::Reason;

#[derive(Default)]
pub struct Losses(Vec<(Reason, i64, f64)>);

impl Losses {
    /// Of one call.
    pub fn of(reason: Reason, seconds: f64) -> Self {
        Self(vec![(reason, 1, seconds)])
    }

    pub fn add(&mut self, other: &Self) {
        self.change(other, 1);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.change(other, -1);
    }

    fn change(&mut self, other: &Self, sign: i64) {
        for &(reason, calls, seconds) in &other.0 {
            let calls = sign * calls;
            let seconds = sign as f64 * seconds;
            match self.0.iter_mut().find(|(own, ..)| *own == reason) {
                Some((_, own_calls, own_seconds)) => {
                    *own_calls += calls;
                    *own_seconds += seconds;
                }
                None => self.0.push((reason, calls, seconds)),
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Reason, u64, f64)> {
        self.0
            .iter()
            .map(|&(reason, calls, seconds)| (reason, calls as u64, seconds))
    }
}
