//! Decides where a valid call runs, and runs it there if that is the GPU. A call that is declined,
//! at whatever stage, leaves its input untouched for the CPU routine.
#![allow(unsafe_code)]

mod admission;
mod engine;
mod gpu_set;
mod health;
mod hooks;
mod lifecycle;
mod neighbours;
mod reuse;
mod thread;
mod wait_budget;
mod worker;

pub use admission::{is_surveyed, obstacle, passed_on_cpu};
pub use gpu_set::GpuSet;
pub use hooks::{exiting_since, loaded_at};
pub use lifecycle::{Status, is_left_to_program, status, survey};
pub use thread::is_ours as on_own_thread;

use crate::config::{Mode, Residency, Settings};
use crate::cost::{self, Algorithm, Decision, Machine, Reason, Route, Strategy, Work};
use crate::device::{self, Error};
use crate::matrix::Operand;
use crate::routines::{Routine, catalog};
use crate::sys::output::warn;
use crate::transfer::caller::CallerMemory;
use crate::transfer::{Job, Limits, Traffic};
use engine::Engine;
use reuse::Plan;
use std::sync::Arc;
use wait_budget::WaitBudget;

/// What a call is decided by.
pub struct Context<'a> {
    pub settings: &'static Settings,
    pub mode: Mode,
    /// The machine with these GPUs or, before any are known, with those it is presumed to have.
    pub machine: &'a dyn Fn(Option<&GpuSet>) -> Machine<'static>,
    /// The call comes from the CPU routine of another, which the start-up account has counted.
    pub is_counted: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub decision: Decision,
    pub traffic: Traffic,
    /// Nothing is left for the CPU routine to do.
    pub is_answered: bool,
    /// The CPU routine should leave one core to the start of the GPU.
    pub spares_a_core: bool,
    /// The operands that an earlier call had too, where that was looked into.
    pub repeated_bytes: u64,
    /// Why a call that a blocked algorithm has answered was not offloaded.
    pub kept: Option<Reason>,
}

impl Outcome {
    /// Why the call has run on its side.
    pub fn cause(&self) -> Reason {
        self.kept.unwrap_or(self.decision.reason)
    }
}

impl From<Decision> for Outcome {
    fn from(decision: Decision) -> Self {
        Self {
            decision,
            traffic: Traffic::default(),
            is_answered: false,
            spares_a_core: false,
            repeated_bytes: 0,
            kept: None,
        }
    }
}

pub fn dispatch(
    routine: &Arc<dyn Routine>,
    memory: &mut CallerMemory,
    query: &dyn Fn(),
    context: &Context,
) -> Outcome {
    // SAFETY: the memory is borrowed, and is that of the routine's call.
    let plan = unsafe { reuse::plan(&**routine, &memory.arrays(), context) };
    let work = plan.work;
    let outcome = match admission::admit(&work, context) {
        (decision, Some(engine)) => match routine.check_workspace(query, memory) {
            Ok(()) => offload(routine, memory, &plan, engine, decision, context),
            Err(reason) => decision.because(reason).into(),
        },
        (decision, None) => {
            let spares_a_core =
                decision.reason == Reason::StartUp && admission::start_needs_a_core(context);
            Outcome {
                spares_a_core,
                ..plan.explained(decision).into()
            }
        }
    };
    let outcome = Outcome {
        repeated_bytes: plan.repeated_bytes,
        ..outcome
    };
    let settled = matches!(
        outcome.decision.reason,
        Reason::Disabled | Reason::Degenerate | Reason::ExtremeValues
    );
    if outcome.is_answered || settled {
        return outcome;
    }
    let blocked = routine
        .run_in_place(query, memory)
        .or_else(|_| routine.run_on_cpu(memory));
    match blocked {
        Ok(outputs) => {
            memory.commit(outputs);
            if !context.is_counted {
                passed_on_cpu(&outcome.decision);
            }
            let reason = if catalog::entry(work.name).group == "R's QR" {
                Reason::BlockedQr
            } else {
                Reason::Blocked
            };
            Outcome {
                decision: outcome.decision.because(reason),
                kept: Some(outcome.decision.reason),
                is_answered: true,
                ..outcome
            }
        }
        // The GPU would decline it too, which a forecast needs to know.
        Err(Error::Degenerate) => Outcome {
            decision: outcome.decision.because(Reason::Degenerate),
            ..outcome
        },
        _ => outcome,
    }
}

fn offload(
    routine: &Arc<dyn Routine>,
    memory: &mut CallerMemory,
    plan @ Plan { work, reused, .. }: &Plan,
    engine: &Engine,
    decision: Decision,
    context: &Context,
) -> Outcome {
    let settings = context.settings;
    let mut decision = decision;
    let predicted = decision.gpu_seconds.unwrap_or(0.0);
    let entry = engine.enqueue(predicted);
    // The GPU takes the processes in turns, and their calls are probably like this one.
    let wait = entry.wait() + neighbours::in_calls() as f64 * predicted;
    if decision.reason == Reason::GpuFaster && wait >= decision.saving() {
        entry.leave();
        return decision.because(Reason::Busy).into();
    }
    let machine = (context.machine)(Some(engine.gpu_set()));
    let devices = decision.route.devices;
    let threads = machine.copy_threads_for(&plan.copied(), settings);
    let is_crowded = devices == 1 && threads + machine.cpu.threads > machine.cores;
    let limits = Limits {
        threads: (threads / devices).max(1),
        panel: settings.tile_dim,
        is_crowded,
    };
    let budget = WaitBudget::new(settings.timeout, wait + predicted);
    let cpu_share = settings
        .cpu_ratios
        .get(work.name)
        .filter(|_| decision.reason != Reason::DevicePointer);
    let (on_gpu, on_cpu, fallback) = match cpu_share.and_then(|share| routine.split(share)) {
        Some(split) => (split.on_gpu, Some(split.on_cpu), Some(split.fallback)),
        None => (Arc::clone(routine), None, None),
    };
    let mut run = |route, on_cpu, budget| {
        let job = |arrays| {
            Job::new(arrays, route, limits).reusing(reused, settings.residency == Residency::Check)
        };
        engine.run(&entry, Arc::clone(&on_gpu), on_cpu, memory, job, budget)
    };
    let mut result = run(decision.route, on_cpu, budget);
    if let (Err(reason), _) = result
        && decision.route.emulates
        && may_succeed_natively(reason, work)
    {
        let native = cost::decide_natively(work, &machine, settings, context.mode);
        if native.reason.is_gpu() {
            decision = native;
            let budget =
                WaitBudget::new(settings.timeout, wait + native.gpu_seconds.unwrap_or(0.0));
            result = run(native.route, None, budget);
        }
    }
    match result {
        (Ok(outputs), traffic) => {
            memory.commit(outputs);
            Outcome {
                traffic,
                is_answered: true,
                ..decision.into()
            }
        }
        (Err(reason), traffic) => {
            // The CPU's part of a split call is done, so the original call cannot be repeated.
            let is_answered = fallback.is_some();
            if let Some(product) = fallback {
                memory.multiply(product);
            }
            Outcome {
                traffic,
                is_answered,
                ..decision.because(reason).into()
            }
        }
    }
}

/// For a call that has failed for this `reason` with emulated doubles.
fn may_succeed_natively(reason: Reason, work: &Work) -> bool {
    match reason {
        Reason::FailedCheck | Reason::OutOfMemory | Reason::Unsupported => true,
        // cuSOLVER's iterations now and then fail to converge with emulation.
        Reason::Degenerate => work.effort.algorithm() >= Algorithm::SymmetricValues,
        _ => false,
    }
}

/// Runs a Level 3 call if it has an operand in device memory. No CPU routine could, whatever the
/// settings say.
pub fn dispatch_device_pointers(
    routine: &Arc<dyn Routine>,
    memory: &mut CallerMemory,
    context: &Context,
) -> Option<Outcome> {
    let arrays = memory.arrays();
    let is_on_device = |Operand { matrix, .. }: Operand| {
        !matrix.whole().is_empty()
            && device::is_device_memory(arrays.locate(matrix, false).address())
    };
    if !routine.operands().into_iter().any(is_on_device) {
        return None;
    }
    let work = routine.work();
    let outcome = lifecycle::engine(context.settings, true).map(|engine| {
        let estimates = cost::decide(
            &work,
            &(context.machine)(Some(engine.gpu_set())),
            context.settings,
            Mode::Gpu,
        );
        let route = Route {
            strategy: Strategy::DevicePointer,
            ..Route::default()
        };
        offload(
            routine,
            memory,
            &Plan {
                work,
                ..Plan::default()
            },
            engine,
            Decision {
                reason: Reason::DevicePointer,
                route,
                ..estimates
            },
            context,
        )
    });
    match outcome {
        Ok(outcome) if outcome.is_answered => Some(outcome),
        Ok(Outcome {
            decision: Decision { reason, .. },
            ..
        })
        | Err(reason) => {
            // A BLAS routine has no way to report this, and to return would pass garbage off as the
            // answer.
            warn(format_args!(
                "{} was given device memory, and the GPU could not run it ({reason})",
                work.name
            ));
            std::process::abort()
        }
    }
}
