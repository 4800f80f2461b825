//! The path of an intercepted call, from an exported symbol to the GPU or the CPU routine.
//!
//! The CPU routine may never return: R's `xerbla` long-jumps and Octave's throws. So no lock and no
//! allocation is held across the forward.
#![allow(unsafe_code)]

mod binding;
pub mod control;
pub mod counters;
mod declined;
pub mod explain;
pub mod host;
mod log_file;
mod shortcut;
mod state;
mod trace;

pub use binding::{Binding, forwarding_target, note_load};
pub use shortcut::is_small;

use crate::config::Role;
use crate::cost::{Decision, Reason};
use crate::cpu::{Provider, Spelling};
use crate::dispatch::{self, Context, Outcome};
use crate::longjmp;
use crate::routines::{Call, Kind};
use declined::Key;
use state::State;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Instant, SystemTime};

/// What the CPU is running on this thread, as far as it matters to the calls that it makes.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Nothing,
    /// A call that may come back to us under another name: a reference `cblas_dgemm` calls `dgemm_`,
    /// and `dqrls_` calls `dqrdc2_`.
    Alias,
    /// A call that the start-up ledger has counted as a whole.
    Counted,
}

thread_local! {
    static INSIDE: Cell<Inside> = const { Cell::new(Inside::Nothing) };
}

/// The symbol that was called.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub role: Role,
    pub spelling: Spelling,
    pub provider: &'a Provider,
}

/// Runs `call` on the GPU, or calls `forward`, which passes the original arguments to the provider.
/// `query` passes them as a workspace query.
///
/// # Safety
/// As for [`Call::check`].
#[inline(never)]
pub unsafe fn intercept<C: Call>(call: C, entry: Entry, forward: &dyn Fn(), query: &dyn Fn()) {
    let outside = INSIDE.get();
    if is_small(&call, entry.spelling) || outside == Inside::Alias || dispatch::on_own_thread() {
        return forward();
    }
    let Ok(state) = catch_unwind(|| State::get(entry.role)) else { return forward() };
    let (traced_at, start) = (state.settings.is_traced().then(SystemTime::now), Instant::now());
    // SAFETY: the caller's promise.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { route(call, state, entry, outside, query) }));
    let outcome = outcome.unwrap_or(Decision::from(Reason::GpuFailed).into());
    let reason = outcome.decision.reason;
    let record = || {
        let actual = start.elapsed();
        let _ = catch_unwind(AssertUnwindSafe(|| {
            counters::record(call.name(), &outcome, actual);
            traced_at.inspect(|&start| trace::record(&state.settings, &call, &outcome, start, actual));
        }));
    };
    if reason == Reason::Invalid {
        record();
        return forward();
    }
    if !outcome.is_answered {
        let inside = match C::KIND {
            Kind::Lapack if reason == Reason::StartUp => Inside::Counted,
            Kind::Lapack => outside,
            Kind::Blas | Kind::Linpack => Inside::Alias,
        };
        longjmp::with_cleanup(&|| INSIDE.set(outside), || {
            INSIDE.set(inside);
            forward();
            INSIDE.set(outside);
        });
        if outside != Inside::Counted {
            dispatch::passed_on_cpu(&outcome.decision);
        }
    }
    record();
}

unsafe fn route<C: Call>(call: C, state: &'static State, entry: Entry, outside: Inside, query: &dyn Fn()) -> Outcome {
    let mode = state.mode();
    let may_be_resident = shortcut::may_be_resident::<C>(entry.spelling)
        && state.device_pointers_in.is_some_and(|process| process == std::process::id());
    // A trace shows the estimates, and a key says nothing of where the operands are.
    let key = if state.settings.is_traced() || may_be_resident { None } else { Key::of(&call, entry.provider, mode) };
    if key.is_some_and(Key::is_declined) {
        return Decision::from(Reason::CpuFaster).into();
    }
    // SAFETY: the caller's promise; the routine is dropped before this returns.
    let routine = match unsafe { call.check(entry.provider) } {
        Ok(routine) => routine,
        Err(reason) => return Decision::from(reason).into(),
    };
    let context = Context {
        settings: &state.settings,
        mode,
        machine: &|fleet| state.host().machine(Some(entry.provider), fleet, &state.settings),
        is_counted: outside == Inside::Counted,
    };
    if may_be_resident && let Some(outcome) = dispatch::dispatch_resident(&routine, &context) {
        return outcome;
    }
    // Tracing brings here what the shortcut would have taken, and must not change its route.
    if state.is_small(&call) {
        return Decision::from(Reason::Small).into();
    }
    let outcome = dispatch::dispatch(&routine, query, &context);
    if let (Some(key), Reason::CpuFaster) = (key, outcome.decision.reason) {
        key.decline();
    }
    outcome
}
