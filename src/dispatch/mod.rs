//! Decides where a valid call runs, and runs it there if that is the GPU. A call that is declined,
//! at whatever stage, leaves its input untouched for the CPU routine.
#![allow(unsafe_code)]

mod admission;
mod engine;
mod fleet;
mod guard;
mod lifecycle;
mod patience;
mod thread;
mod worker;

pub use admission::{is_surveyed, passed_on_cpu};
pub use fleet::Fleet;
pub use lifecycle::{Status, is_left_to_program, status, survey};
pub use thread::is_ours as on_own_thread;

use crate::config::{Mode, Settings};
use crate::cost::{self, Decision, Machine, Reason, Route, Strategy, Work};
use crate::device;
use crate::matrix::Matrix;
use crate::output::warn;
use crate::routines::Routine;
use crate::transfer::{Job, Limits, Traffic};
use engine::Engine;
use patience::Patience;

/// What a call is decided by.
pub struct Context<'a> {
    pub settings: &'static Settings,
    pub mode: Mode,
    /// The machine with these GPUs or, before any are known, with those it is presumed to have.
    pub machine: &'a dyn Fn(Option<&Fleet>) -> Machine<'static>,
    /// The call comes from the CPU routine of another, which the start-up ledger has counted.
    pub is_counted: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub decision: Decision,
    pub traffic: Traffic,
    /// Nothing is left for the CPU routine to do.
    pub is_answered: bool,
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        Self { decision, traffic: Traffic::default(), is_answered: false }
    }
}

pub fn dispatch(routine: &dyn Routine, query: &dyn Fn(), context: &Context) -> Outcome {
    let work = routine.work();
    let outcome = match admission::admit(&work, context) {
        (decision, Some(engine)) => match routine.prepare(query) {
            Ok(()) => offload(routine, &work, engine, decision, context),
            Err(reason) => decision.because(reason).into(),
        },
        (decision, None) => decision.into(),
    };
    let settled = matches!(outcome.decision.reason, Reason::Disabled | Reason::Degenerate | Reason::ExtremeValues);
    if !outcome.is_answered && !settled && routine.run_on_cpu() {
        passed_on_cpu(&outcome.decision);
        return Outcome { decision: outcome.decision.because(Reason::Blocked), is_answered: true, ..outcome };
    }
    outcome
}

fn offload(routine: &dyn Routine, work: &Work, engine: &Engine, decision: Decision, context: &Context) -> Outcome {
    let (settings, predicted) = (context.settings, decision.gpu_seconds.unwrap_or(0.0));
    let turn = engine.take_turn(predicted);
    if decision.reason == Reason::GpuFaster && turn.wait() >= decision.saving() {
        turn.leave();
        return decision.because(Reason::Busy).into();
    }
    let (machine, devices) = ((context.machine)(Some(engine.fleet())), decision.route.devices);
    let threads = machine.copy_threads_for(work, settings);
    let is_crowded = devices == 1 && threads + machine.cpu.threads > machine.cores;
    let job =
        Job::new(decision.route, Limits { threads: (threads / devices).max(1), panel: settings.tile_dim, is_crowded });
    let patience = Patience::new(settings.timeout, turn.wait() + predicted);
    let cpu_share = settings.cpu_ratios.get(work.name).filter(|_| decision.reason != Reason::Resident);
    let (result, traffic, is_answered) = match cpu_share.and_then(|share| routine.split(share)) {
        Some([on_gpu, on_cpu]) => {
            let (result, traffic) = engine.run(&turn, on_gpu.as_ref(), job, patience, || assert!(on_cpu.run_on_cpu()));
            // The CPU's part is done, so the original call cannot be repeated.
            (result, traffic, result.is_ok() || on_gpu.run_on_cpu())
        }
        None => {
            let (result, traffic) = engine.run(&turn, routine, job, patience, || {});
            (result.inspect(|()| routine.conclude()), traffic, result.is_ok())
        }
    };
    Outcome { decision: decision.because(result.err().unwrap_or(decision.reason)), traffic, is_answered }
}

/// Runs a Level 3 call if it has an operand in device memory. No CPU routine could, whatever the settings say.
pub fn dispatch_resident(routine: &dyn Routine, context: &Context) -> Option<Outcome> {
    let is_resident = |matrix: Matrix<_>| !matrix.whole().is_empty() && device::is_device_memory(matrix.address());
    routine.operands().iter().find(|operand| is_resident(operand.matrix))?;
    let work = routine.work();
    let outcome = lifecycle::engine(context.settings).map(|engine| {
        let estimates = cost::decide(&work, &(context.machine)(Some(engine.fleet())), context.settings, Mode::Gpu);
        let route = Route { strategy: Strategy::Resident, ..Route::default() };
        offload(routine, &work, engine, Decision { reason: Reason::Resident, route, ..estimates }, context)
    });
    match outcome {
        Ok(outcome) if outcome.is_answered => Some(outcome),
        Ok(Outcome { decision: Decision { reason, .. }, .. }) | Err(reason) => {
            // A BLAS routine has no way to report this, and to return would pass garbage off as the answer.
            warn(format_args!("{} was given device memory, and the GPU could not run it ({reason})", work.name));
            std::process::abort()
        }
    }
}
