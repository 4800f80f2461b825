//! Tells a program's own calls from those that a routine makes, and enters the former in the
//! ledger.

use super::ledger::{self, Row, Times};
use super::{idle, observer};
use crate::cost::Reason;
use crate::device;
use crate::dispatch::Outcome;
use crate::registry::name::Name;
use crate::sys::longjmp;
use once_cell::race::OnceBool;
use std::cell::Cell;
use std::time::Duration;

thread_local! {
    /// During a call, the seconds of the offloaded calls that it has made.
    static INNER_ON_GPU: Cell<Option<f64>> = const { Cell::new(None) };
}

/// Runs an intercepted `call`, and tells it whether it is the program's own.
pub fn run(call: impl FnOnce(bool)) {
    if INNER_ON_GPU.get().is_some() {
        return call(false);
    }
    INNER_ON_GPU.set(Some(0.0));
    longjmp::with_cleanup(&|| INNER_ON_GPU.set(None), || call(true));
    INNER_ON_GPU.set(None);
}

/// What this machine's GPU would have saved a call that something has kept from it.
fn lost_seconds(outcome: &Outcome, actual: f64) -> f64 {
    static HAS_GPU: OnceBool = OnceBool::new();
    let decision = outcome.decision;
    let is_lost = idle::advice(outcome.cause()).is_some()
        && decision.saving() > 0.0
        && HAS_GPU.get_or_init(device::seems_present);
    match decision.gpu_seconds {
        Some(on_gpu) if is_lost => (actual - on_gpu).max(0.0),
        _ => 0.0,
    }
}

/// For a call that has ended. Returns the seconds that it has lost, if it is the program's own.
pub fn record(name: Name, outcome: &Outcome, actual: Duration, is_own: bool) -> f64 {
    use Reason::*;
    let actual = actual.as_secs_f64();
    let is_offloaded = outcome.decision.reason.is_gpu();
    let inner = INNER_ON_GPU.get().unwrap_or(0.0);
    if !is_own {
        INNER_ON_GPU.set(Some(inner + if is_offloaded { actual } else { 0.0 }));
        return 0.0;
    }
    if matches!(outcome.cause(), Small | Query | Empty | Invalid) {
        return 0.0;
    }
    let gpu = if is_offloaded { actual } else { inner };
    let times = Times {
        cpu: (actual - gpu).max(0.0),
        gpu,
        lost: lost_seconds(outcome, actual),
    };
    ledger::add(name, outcome.cause(), &times);
    observer::notify(|| Row::new(name, outcome.cause(), false, 1, &times));
    times.lost
}
