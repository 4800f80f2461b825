//! The path of a whole operation that a client's layer offers, in place of the BLAS or LAPACK calls
//! that it would make.

use super::{Entry, INSIDE, Inside, pass_on};
use crate::cost::Reason;
use crate::dispatch::{self, Context, Outcome};
use crate::report::trace::{self, Record, Stopwatch};
use crate::report::{counters, own_calls, timing};
use crate::routines::Routine;
use crate::routines::example::Example;
use crate::routines::gufuncs::Gufunc;
use crate::state::State;
use crate::sys::os;
use crate::transfer::caller::CallerMemory;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Runs the `gufunc`, which stands for `call`, on the GPU, or else calls `forward`. Says whether
/// the GPU answered.
pub fn offer(
    call: &Example,
    gufunc: Arc<Gufunc>,
    memory: &mut CallerMemory,
    entry: Entry,
    forward: &dyn Fn(),
) -> bool {
    let state = State::get(entry.role);
    if state.is_small(call.size()) || INSIDE.get() != Inside::Nothing {
        forward();
        return false;
    }
    let mut is_answered = false;
    let mut run = || is_answered = run(call, &gufunc, memory, entry, forward);
    if state.settings.report.is_some() {
        timing::offered(run)
    } else {
        run()
    }
    is_answered
}

fn run(
    call: &Example,
    gufunc: &Arc<Gufunc>,
    memory: &mut CallerMemory,
    entry: Entry,
    forward: &dyn Fn(),
) -> bool {
    let state = State::get(entry.role);
    let provider = entry.provider;
    let stopwatch = Stopwatch::start(state.settings);
    let context = Context {
        settings: state.settings,
        mode: state.mode(),
        machine: &|gpus| state.host().machine(Some(provider), gpus, state.settings),
        is_counted: false,
    };
    let routine: Arc<dyn Routine> = gufunc.clone();
    let dispatch = AssertUnwindSafe(|| dispatch::dispatch(&routine, memory, &|| (), &context));
    let Ok(outcome) = os::without_float_exceptions(|| catch_unwind(dispatch)) else {
        forward();
        return false;
    };
    if !is_final(&outcome, call.batch) {
        let inside = match outcome.decision.reason {
            Reason::StartUp => Inside::Counted,
            _ => Inside::Nothing,
        };
        pass_on(&outcome, inside, state, provider, forward);
        return false;
    }
    if !outcome.is_answered {
        timing::traced(|| pass_on(&outcome, Inside::Settled, state, provider, forward));
    }
    let finish = || {
        if let Some(convention) = gufunc.convention()
            && state.may_offload(call.name)
        {
            convention.apply(memory, state.threads(provider));
        }
        let actual = stopwatch.elapsed();
        counters::record(call.name, &outcome, actual);
        let lost_seconds = own_calls::record(call.name, &outcome, actual, true);
        if let Some(start) = stopwatch.traced_at {
            let record = Record {
                call: &call.as_given(),
                batch: call.batch,
                provider,
                outcome: &outcome,
                info: 0,
                start,
                actual,
                lost_seconds,
                is_inner: false,
            };
            trace::record(state, &record);
        }
    };
    let _ = os::without_float_exceptions(|| catch_unwind(AssertUnwindSafe(finish)));
    outcome.is_answered
}

/// Whether there is nothing left to decide for the calls that the client makes itself. Otherwise
/// each is routed and recorded in its own right, and may still go to the GPU: in panels, for one.
fn is_final(outcome: &Outcome, batch: usize) -> bool {
    use Reason::*;
    let is_settled = matches!(
        outcome.decision.reason,
        Degenerate | ExtremeValues | Graded | FailedCheck | WideRange | TimedOut
    );
    outcome.is_answered || is_settled || batch > 1
}
