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
    Untraced {
        /// That of the traced calls that it has made.
        traced: Duration,
        /// It is on its way to our own routine, which may trace it after all.
        is_ours: bool,
    },
    Traced,
    /// An operation of a client, which may yet make its calls itself.
    Offered,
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

/// Whether a call that this thread makes now comes from a routine that a report times.
pub fn is_in_call() -> bool {
    !matches!(
        SCOPE.get(),
        Scope::Program | Scope::Offered | Scope::Untraced { is_ours: true, .. }
    )
}

/// Runs a call that the trace accounts for.
pub fn traced(call: impl FnOnce()) {
    accounted(Scope::Traced, call);
}

/// Runs an operation that the trace accounts for, as a whole or by the calls that the client makes.
pub fn offered(operation: impl FnOnce()) {
    accounted(Scope::Offered, operation);
}

fn accounted(scope: Scope, call: impl FnOnce()) {
    let start = Instant::now();
    within(scope, call);
    if let Scope::Untraced { traced, is_ours } = SCOPE.get() {
        let traced = traced + start.elapsed();
        SCOPE.set(Scope::Untraced { traced, is_ours });
    }
}

/// Runs any other call, and times it if it is the outermost on one of the program's threads. It
/// `is_ours` if it is of a routine that can be offloaded.
pub fn untraced(is_ours: bool, call: impl FnOnce()) -> Option<CallTime> {
    if !matches!(SCOPE.get(), Scope::Program) || dispatch::on_own_thread() {
        call();
        return None;
    }
    let start = Instant::now();
    let scope = Scope::Untraced {
        traced: Duration::ZERO,
        is_ours,
    };
    let Scope::Untraced { traced, .. } = within(scope, call) else {
        return None;
    };
    Some(CallTime {
        own: start.elapsed().saturating_sub(traced),
        has_traced_calls: !traced.is_zero(),
    })
}
