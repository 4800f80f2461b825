//! A call that the shortcut did not take: it is routed, run on one side, and recorded.

use super::declined::Key;
use super::workspace::{Enlargement, Workspace};
use super::{Entry, INSIDE, Inside, pass_on};
use crate::cost::{Decision, Reason};
use crate::dispatch::{self, Context, Outcome};
use crate::report::trace::{self, Record, Stopwatch};
use crate::report::{counters, own_calls};
use crate::routines::lapack::least_squares::rank::decides_rank;
use crate::routines::{self, Arguments, Convention, Kind, Size, Source, catalog};
use crate::state::{State, shortcut};
use crate::sys::os;
use crate::transfer::caller::CallerMemory;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub struct Call<'a> {
    pub arguments: &'a Arguments,
    pub size: Size,
    pub entry: Entry<'a>,
    pub state: &'static State,
    /// The program has made it, and no other intercepted call.
    pub is_own: bool,
    /// Any routine is known to have made it, even one that is never offloaded.
    pub is_inner: bool,
}

impl Call<'_> {
    /// # Safety
    /// As for [`super::intercept`].
    pub unsafe fn run(&self, forward: &dyn Fn(), with_workspace: &dyn Fn(Workspace)) {
        let query = &|| with_workspace(Workspace::QUERY);
        let provider = self.entry.provider;
        let outside = INSIDE.get();
        let stopwatch = Stopwatch::start(self.state.settings);
        // SAFETY: `route` uses the memory only with the routine that it makes of these arguments,
        // if they are valid.
        let mut memory = unsafe { CallerMemory::new(self.arguments.addresses(), provider.width) };
        let convention =
            catch_unwind(AssertUnwindSafe(|| self.convention(&memory))).unwrap_or_default();
        let outcome = catch_unwind(AssertUnwindSafe(|| self.route(&mut memory, outside, query)))
            .unwrap_or(Decision::from(Reason::GpuFailed).into());
        let reason = outcome.decision.reason;
        if reason == Reason::Invalid {
            self.record(&outcome, &memory, stopwatch);
            forward();
            // The CPU routine may accept less workspace than it documents.
            self.apply(convention, &mut memory);
            return;
        }
        if !outcome.is_answered {
            let inside = match self.size.kind {
                Kind::Lapack if decides_rank(self.arguments.name) => Inside::Settled,
                Kind::Lapack if self.keeps_its_stages(reason) => Inside::Settled,
                Kind::Lapack if reason == Reason::StartUp => Inside::Counted,
                Kind::Lapack => outside,
                Kind::Blas | Kind::Level2 | Kind::Linpack => Inside::Settled,
            };
            // Another workspace changes the rounding errors, which may decide a rank.
            let enlargement = if inside == Inside::Settled || reason == Reason::Disabled {
                None
            } else {
                let ask = || Enlargement::of(&self.source(&memory), query);
                catch_unwind(AssertUnwindSafe(ask)).unwrap_or_default()
            };
            let arrays = memory.arrays();
            let run = || match enlargement {
                // SAFETY: they are this call's arrays, and nothing views them meanwhile.
                Some(enlargement) => unsafe { enlargement.run(&arrays, forward, with_workspace) },
                None => forward(),
            };
            pass_on(&outcome, inside, self.state, provider, &run);
        }
        self.apply(convention, &mut memory);
        self.record(&outcome, &memory, stopwatch);
    }

    fn source<'a>(&'a self, memory: &'a CallerMemory) -> Source<'a> {
        Source {
            arguments: self.arguments,
            cpu: self.entry.provider,
            memory: Some(memory),
        }
    }

    fn route(&self, memory: &mut CallerMemory, outside: Inside, query: &dyn Fn()) -> Outcome {
        let state = self.state;
        let provider = self.entry.provider;
        let mode = state.mode();
        let may_have_device_pointers =
            shortcut::may_have_device_pointers(self.size.kind, self.entry.spelling)
                && state
                    .device_pointers_in
                    .is_some_and(|process| process == std::process::id());
        // A trace shows the estimates, and a key says nothing of where the operands are.
        let is_remembered = matches!(self.size.kind, Kind::Blas | Kind::Level2)
            && !state.settings.is_traced()
            && !may_have_device_pointers;
        let key = is_remembered.then(|| Key::of(self.arguments, provider, state));
        if key.is_some_and(Key::is_declined) {
            return Decision::from(Reason::CpuFaster).into();
        }
        let check = catalog::signature(self.arguments.name).check;
        let routine = match check(&self.source(memory)) {
            Ok(routine) => routine,
            Err(reason) => return Decision::from(reason).into(),
        };
        let context = Context {
            settings: state.settings,
            mode,
            machine: &|gpus| state.host().machine(Some(provider), gpus, state.settings),
            is_counted: outside == Inside::Counted,
        };
        if may_have_device_pointers
            && let Some(outcome) = dispatch::dispatch_device_pointers(&routine, memory, &context)
        {
            return outcome;
        }
        // Tracing brings here what the shortcut would have taken, and must not change its route.
        if state.is_small(self.size) {
            return Decision::from(Reason::Small).into();
        }
        let outcome = dispatch::dispatch(&routine, memory, query, &context);
        if let Some(key) = key
            && outcome.decision.reason == Reason::CpuFaster
        {
            key.decline();
        }
        outcome
    }

    /// Whether its stages on the GPU would bring back what it was declined for.
    fn keeps_its_stages(&self, reason: Reason) -> bool {
        // A geev must give the same eigenvalues for every job, though only some jobs fail a check.
        // So its stages, which have checks of their own, go the same way for every reason.
        matches!(reason, Reason::Graded | Reason::FailedCheck)
            && self.arguments.name.family != "geev"
    }

    /// What is to make the results the same on either side. A call that no GPU would get keeps the
    /// CPU's own.
    fn convention(&self, memory: &CallerMemory) -> Option<Convention> {
        if self.size.kind != Kind::Lapack || self.state.is_small(self.size) {
            return None;
        }
        let name = self.arguments.name;
        let convention = (catalog::signature(name).convention)(&self.source(memory))?;
        self.state.may_offload(name).then_some(convention)
    }

    fn apply(&self, convention: Option<Convention>, memory: &mut CallerMemory) {
        if let Some(convention) = convention
            && routines::info(memory) == 0
        {
            let apply = || convention.apply(memory, self.state.threads(self.entry.provider));
            let _ = os::without_float_exceptions(|| catch_unwind(AssertUnwindSafe(apply)));
        }
    }

    fn record(&self, outcome: &Outcome, memory: &CallerMemory, stopwatch: Stopwatch) {
        let actual = stopwatch.elapsed();
        let record = || {
            counters::record(self.arguments.name, outcome, actual);
            let lost_seconds = own_calls::record(self.arguments.name, outcome, actual, self.is_own);
            let Some(start) = stopwatch.traced_at else {
                return;
            };
            let has_info =
                self.size.kind == Kind::Lapack && outcome.decision.reason != Reason::Invalid;
            let record = Record {
                call: self.arguments,
                batch: 1,
                provider: self.entry.provider,
                outcome,
                info: if has_info { routines::info(memory) } else { 0 },
                start,
                actual,
                lost_seconds,
                is_inner: self.is_inner,
            };
            trace::record(self.state, &record);
        };
        let _ = catch_unwind(AssertUnwindSafe(record));
    }
}
