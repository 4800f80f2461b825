//! How much of a device's memory we may take.

/// Without a limit, the rest of what is free stays so for the program and its neighbours.
const DISCRETE_SHARE: f64 = 0.8;
/// Where the GPU's memory is the system's, the program's own matrices come out of it too.
const INTEGRATED_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub limit: Option<usize>,
    pub integrated: bool,
    pub held: usize,
    /// Gives the bytes that must stay free for other processes, unless there is a limit.
    pub reserve: fn() -> usize,
}

impl Budget {
    pub fn new(limit: Option<usize>, integrated: bool) -> Self {
        Self {
            limit,
            integrated,
            held: 0,
            reserve: || 0,
        }
    }

    /// The bytes that may still be allocated, given how many are `free`.
    pub fn room(&self, free: usize) -> usize {
        let share = if self.integrated {
            INTEGRATED_SHARE
        } else {
            DISCRETE_SHARE
        };
        let within_reach = free + self.held;
        let automatic = || {
            let own_share = (within_reach as f64 * share) as usize;
            own_share.min(within_reach.saturating_sub((self.reserve)()))
        };
        self.limit
            .unwrap_or_else(automatic)
            .min(within_reach)
            .saturating_sub(self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processes_that_each_take_all_they_may_leave_the_reserve() {
        let budget = Budget {
            reserve: || 1 << 30,
            ..Budget::new(None, false)
        };
        let free = (0..16).fold(8 << 30, |free, _| free - budget.room(free));
        assert_eq!(free, 1 << 30);
    }
}
