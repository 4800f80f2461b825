//! Asks the cost model, and starts the GPU once the start-up account allows.
//!
//! What a start in the background has found out is not looked at until the account admits a call,
//! or the routes would depend on how fast it went. Those of a process that starts behind others
//! depend on timing in any case.

use super::engine::Engine;
use super::{Context, Status, health, lifecycle, neighbours};
use crate::config::{Mode, Settings};
use crate::cost::{self, Admission, Decision, GpuRates, Machine, Reason, StartupAccount, Work};
use crate::{device, loader};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The account's three numbers. They take no lock, which a fork could leave held; threads that race
/// may lose an entry.
static ACCOUNT: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
static SURVEYED: AtomicBool = AtomicBool::new(false);

/// Whether the real GPUs have replaced the presumed one. Once they have, that stays so.
pub fn is_surveyed() -> bool {
    SURVEYED.load(Relaxed)
}

fn with_account<T>(change: impl FnOnce(&mut StartupAccount) -> T) -> T {
    let [forgone, begun, done] = ACCOUNT
        .each_ref()
        .map(|cell| f64::from_bits(cell.load(Relaxed)));
    let before = StartupAccount {
        forgone,
        begun,
        done,
    };
    let mut account = before;
    let result = change(&mut account);
    if account != before {
        let numbers = [account.forgone, account.begun, account.done];
        ACCOUNT
            .iter()
            .zip(numbers)
            .for_each(|(cell, number)| cell.store(number.to_bits(), Relaxed));
    }
    result
}

/// For a call that waits on the CPU for the start.
pub fn start_needs_a_core(context: &Context) -> bool {
    (context.machine)(None)
        .gpus
        .is_ok_and(|gpus| with_account(|account| account.needs_a_core(&gpus.rates)))
}

/// To be told once the CPU has run a call.
pub fn passed_on_cpu(decision: &Decision) {
    if let (Reason::StartUp, Some(seconds)) = (decision.reason, decision.cpu_seconds) {
        with_account(|account| account.pass(seconds));
    }
}

/// What would keep this thread's call from a GPU, if there were one.
pub fn obstacle(settings: &Settings, mode: Mode) -> Option<Reason> {
    if loader::is_inside_loader() {
        Some(Reason::InsideLoader)
    } else if lifecycle::defers_to_program(settings, mode) && device::program_has_cuda() {
        Some(Reason::LeftToProgram)
    } else {
        (!lifecycle::has_address_space()).then_some(Reason::OutOfMemory)
    }
}

/// Asks the account, and allows for the processes that start before this one.
fn admit_by_saving(
    account: &mut StartupAccount,
    saving: f64,
    gpu: &GpuRates,
    with_solver: bool,
    settings: &Settings,
) -> Admission {
    if neighbours::has_memory_watched() {
        return account.admit(saving, gpu, with_solver);
    }
    let pays_to_wait = || saving >= StartupAccount::wait_behind(neighbours::ahead(settings), gpu);
    if neighbours::has_queued() {
        let is_starting = matches!(lifecycle::status(), Status::Starting);
        return if is_starting && !pays_to_wait() {
            Admission::Later
        } else {
            Admission::Now
        };
    }
    match account.admit(saving, gpu, with_solver) {
        Admission::Now if !health::is_claimed() && !pays_to_wait() => Admission::Begin,
        admission => admission,
    }
}

/// The engine comes with a decision for the GPU.
pub fn admit(work: &Work, context: &Context) -> (Decision, Option<&'static Engine>) {
    let settings = context.settings;
    let with_solver = work.needs_solver;
    let decide = |machine: &Machine| cost::decide(work, machine, settings, context.mode);
    let without_gpu = |reason| {
        if (reason, context.mode) == (Reason::NoGpu, Mode::Gpu) {
            lifecycle::warn_of_no_gpu();
        }
        (
            decide(&Machine {
                gpus: Err(reason),
                ..(context.machine)(None)
            }),
            None,
        )
    };
    let prepare_solver = || {
        if with_solver {
            lifecycle::prepare_solver(settings);
        }
    };
    loop {
        let is_surveyed = is_surveyed();
        let machine = match lifecycle::known_gpu_set() {
            Some(Err(reason)) => return without_gpu(reason),
            gpu_set => (context.machine)(gpu_set.and_then(Result::ok).filter(|_| is_surveyed)),
        };
        let decision = decide(&machine);
        let gpus = match machine.gpus {
            Ok(gpus) if decision.reason.is_gpu() => gpus,
            _ => return (decision, None),
        };
        if let Err(reason) = health::check() {
            return (decision.because(reason), None);
        }
        if loader::is_inside_loader() && !device::is_absent() {
            return (decision.because(Reason::InsideLoader), None);
        }
        let by_account = |account: &mut StartupAccount| match decision.reason {
            _ if settings.eager_start
                || (is_surveyed && account.remaining(&gpus.rates, with_solver) == 0.0) =>
            {
                Admission::Now
            }
            // Failing to start costs nothing, and gives the true reason.
            _ if !is_surveyed && device::is_absent() => Admission::Now,
            Reason::GpuFaster if context.is_counted => Admission::Later,
            Reason::GpuFaster => admit_by_saving(
                account,
                decision.saving(),
                &gpus.rates,
                with_solver,
                settings,
            ),
            _ => Admission::Now,
        };
        let admission = with_account(|account| {
            let mut after = *account;
            let admission = by_account(&mut after);
            // Looking at the program's libraries takes time, so it is left until a start is due.
            if admission != Admission::Later
                && lifecycle::is_left_to_program(settings, context.mode)
            {
                return None;
            }
            *account = after;
            Some(admission)
        });
        let Some(admission) = admission else {
            return (decision.because(Reason::LeftToProgram), None);
        };
        match admission {
            Admission::Later => {}
            Admission::Begin => {
                lifecycle::prepare(settings, work.name.precision);
                prepare_solver();
            }
            Admission::Now if !is_surveyed => match lifecycle::survey(settings) {
                Ok(_) => {
                    SURVEYED.store(true, Relaxed);
                    continue;
                }
                Err(reason) => return without_gpu(reason),
            },
            Admission::Now => {
                with_account(|account| account.settle(&gpus.rates, with_solver));
                prepare_solver();
                let insists = decision.reason != Reason::GpuFaster;
                return match lifecycle::engine(settings, insists) {
                    // Whether the GPUs copy from one another is known only now. It changes no
                    // result.
                    Ok(engine) if decision.route.devices > 1 => {
                        let connected = decide(&(context.machine)(Some(engine.gpu_set())));
                        let mut decision = decision;
                        decision.route.peer_to_peer = connected.route.peer_to_peer;
                        (decision, Some(engine))
                    }
                    Ok(engine) => (decision, Some(engine)),
                    Err(Reason::Full) => (decision.because(Reason::Full), None),
                    Err(reason) => without_gpu(reason),
                };
            }
        }
        return (decision.because(Reason::StartUp), None);
    }
}
