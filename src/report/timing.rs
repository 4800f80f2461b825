//! Keeps a report from counting any time twice, where traced calls and others lie inside one
//! another.

use crate::dispatch;
use crate::sys::longjmp;
use std::cell::Cell;
use std::time::{Duration, Instant};

/// What a thread is in the middle of.
#[derive(Clone, Copy)]
enum Scope {
    Program,
    /// With the time of the traced calls that it has made.
    Untraced(Duration),
    Traced,
}

thread_local! {
    static SCOPE: Cell<Scope> = const { Cell::new(Scope::Program) };
}

pub struct CallTime {
    /// Less that of the traced calls that it has made.
    pub own: Duration,
    pub has_traced_calls: bool,
}

/// Runs `step` in a scope, and returns that as it was left. A jump out of the step leaves it too.
fn within(scope: Scope, step: impl FnOnce()) -> Scope {
    let outside = SCOPE.replace(scope);
    longjmp::with_cleanup(&|| SCOPE.set(outside), step);
    SCOPE.replace(outside)
}

/// Whether this thread is in a call that a report times.
pub fn is_in_call() -> bool {
    !matches!(SCOPE.get(), Scope::Program)
}

/// Runs a call that the trace accounts for.
pub fn traced(call: impl FnOnce()) {
    let start = Instant::now();
    within(Scope::Traced, call);
    if let Scope::Untraced(traced) = SCOPE.get() {
        SCOPE.set(Scope::Untraced(traced + start.elapsed()));
    }
}

/// Runs any other call, and times it if it is the outermost on one of the program's threads.
pub fn untraced(call: impl FnOnce()) -> Option<CallTime> {
    if is_in_call() || dispatch::on_own_thread() {
        call();
        return None;
    }
    let start = Instant::now();
    let Scope::Untraced(traced) = within(Scope::Untraced(Duration::ZERO), call) else {
        return None;
    };
    Some(CallTime {
        own: start.elapsed().saturating_sub(traced),
        has_traced_calls: !traced.is_zero(),
    })
}
