//! Where a call would run, without making it.

use crate::config::{Mode, Settings};
use crate::cost::{self, Decision, Machine};
use crate::routines::example::Example;

pub struct Explanation {
    pub decision: Decision,
    /// The smallest call of the same proportions that is offloaded.
    pub crossover: Option<Example>,
}

/// Answers as if the GPU had started. An error says what is wrong with the call.
pub fn explain(example: &Example, machine: &Machine, settings: &Settings, mode: Mode) -> Result<Explanation, String> {
    let decide = |example: &Example| example.work().map(|work| cost::decide(&work, machine, settings, mode));
    let decision = match decide(example) {
        Ok(decision) => decision,
        Err(cost::Reason::Invalid) => return Err(format!("{example} is not a valid call")),
        Err(reason) => reason.into(),
    };
    let crossover =
        cost::crossover(|size| decide(&example.scaled_to(size)).is_ok_and(|decision| decision.reason.is_gpu()));
    Ok(Explanation { decision, crossover: crossover.map(|size| example.scaled_to(size)) })
}
