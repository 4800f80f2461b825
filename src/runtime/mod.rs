//! The path of an intercepted call, from an exported symbol to the GPU or the CPU routine.
//!
//! The CPU routine may never return: R's `xerbla` long-jumps and Octave's throws. So no lock is
//! held across the forward, and no allocation that a jump would not free.
#![allow(unsafe_code)]

mod binding;
mod call;
mod declined;
mod operation;
mod strips;
mod workspace;

pub use crate::state::shortcut::{is_small, is_small_on_host};
pub use binding::{Binding, forwarding_target, note_load};
pub use operation::offer;
pub use strips::suits_strips;
pub use workspace::Workspace;

use crate::config::Role;
use crate::cpu::{self, Provider, Spelling};
use crate::dispatch::{self, Outcome};
use crate::report::{own_calls, small_calls, timing};
use crate::routines::{Arguments, catalog};
use crate::state::{self, State};
use crate::sys::{longjmp, os};
use call::Call;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What the CPU is running on this thread, as far as it matters to the calls that it makes.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    Nothing,
    /// A call whose inner calls stay on the CPU too. They may be itself under another name, as when
    /// a reference `cblas_dgemm` calls `dgemm_`, or their rounding errors may decide a rank or
    /// lose the accuracy for which the call has stayed there.
    Settled,
    /// A call that the start-up account has counted as a whole.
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
/// `with_workspace` passes them with another workspace.
///
/// # Safety
/// Where the arguments are valid, the arrays are as the routine's contract says.
#[inline(never)]
pub unsafe fn intercept(
    call: &Arguments,
    entry: Entry,
    forward: &dyn Fn(),
    with_workspace: &dyn Fn(Workspace),
) {
    let size = (catalog::signature(call.name).size)(call);
    if INSIDE.get() == Inside::Settled || dispatch::on_own_thread() {
        return forward();
    }
    let in_strips = || {
        let attempt = || {
            let is_disabled = State::get(entry.role)
                .settings
                .disabled
                .contains(&call.name);
            // SAFETY: the call suits strips, and the caller vouches for the arrays.
            !is_disabled && unsafe { strips::run(call, size, entry.provider) }.is_some()
        };
        if !catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(false) {
            forward();
        }
    };
    let forward = if suits_strips(size, entry.provider) && state::is_enabled() {
        &in_strips
    } else {
        forward
    };
    if is_small(size, entry.spelling) {
        return forward();
    }
    os::without_cancellation(|| {
        let Ok(state) = catch_unwind(|| State::get(entry.role)) else {
            return forward();
        };
        if let Some(pipe) = &state.settings.report
            && !state.settings.trace
            && state.device_pointers_in.is_none()
            && state.is_small(size)
            && small_calls::are_many()
        {
            return small_calls::time(call.name, pipe, forward);
        }
        let is_in_timed_call = timing::is_in_call();
        let call = |is_own: bool| Call {
            arguments: call,
            size,
            entry,
            state,
            is_own,
            is_inner: !is_own || is_in_timed_call,
        };
        // SAFETY: the caller vouches for the arrays.
        let run = || own_calls::run(|is_own| unsafe { call(is_own).run(forward, with_workspace) });
        if state.settings.report.is_some() {
            timing::traced(run)
        } else {
            run()
        }
    });
}

/// Runs a declined call on the CPU.
fn pass_on(
    outcome: &Outcome,
    inside: Inside,
    state: &State,
    provider: &Provider,
    forward: &dyn Fn(),
) {
    let outside = INSIDE.get();
    longjmp::with_cleanup(&|| INSIDE.set(outside), || {
        INSIDE.set(inside);
        if outcome.spares_a_core {
            cpu::sparing_a_core(provider, state.host().cores, forward)
        } else {
            forward()
        }
        INSIDE.set(outside);
    });
    if outside != Inside::Counted {
        dispatch::passed_on_cpu(&outcome.decision);
    }
}
