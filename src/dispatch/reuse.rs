//! Finds the operands of a call that the GPU has already, or should keep, and costs the call
//! accordingly.

use super::{Context, admission, lifecycle};
use crate::config::{Choice, Mode, Residency};
use crate::cost::{self, Decision, GpuRates, Investment, Machine, Reason, Work};
use crate::device;
use crate::matrix::{Access, Matrix, Raw};
use crate::residency::{self, Reused, Scope, Standing, Table};
use crate::routines::Routine;
use crate::transfer::caller::Arrays;
use once_cell::race::OnceBool;
use std::time::Duration;

/// Sending a smaller matrix again takes about as long as asking the kernel about it.
const LEAST_BYTES: usize = 1 << 20;
/// Where every matrix is to be kept, a call waits this long for the other threads to allow it, so
/// that the routes do not depend on what those are doing.
const FORCED_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Plan {
    /// The call's work, given the operands that are `reused`.
    pub work: Work,
    pub reused: Vec<Reused>,
    /// The operands that an earlier call had too, as far as can be told.
    pub repeated_bytes: u64,
    /// The GPU would win if it had the call's matrices.
    pub needs_reuse: bool,
    /// The GPU's seconds if it had them, for a call whose matrices come again and cannot be kept.
    pub untracked: Option<f64>,
}

fn bytes(operands: impl Iterator<Item = Matrix<Raw>>) -> f64 {
    operands.map(|operand| operand.stored_bytes()).sum()
}

fn reused_bytes<'a>(reused: impl IntoIterator<Item = &'a Reused>) -> f64 {
    bytes(
        reused
            .into_iter()
            .map(|reused| reused.unchanged().operand()),
    )
}

/// Of those that an earlier call seems to have had too.
///
/// # Safety
/// The operands can be read.
unsafe fn repeated_bytes(operands: &[Matrix<Raw>]) -> f64 {
    let look = |table: &mut Table| {
        // SAFETY: the caller vouches for it.
        let is_repeated = |&operand: &_| !matches!(unsafe { table.look(operand) }, Standing::New);
        bytes(operands.iter().copied().filter(is_repeated))
    };
    residency::with_table(look).unwrap_or(0.0)
}

/// The time on the side that the decision takes.
fn seconds(decision: &Decision) -> f64 {
    if decision.reason.is_gpu() {
        decision.gpu_seconds
    } else {
        decision.cpu_seconds
    }
    .unwrap_or(0.0)
}

/// # Safety
/// The memory that `arrays` came from is borrowed, and the routine is that of its call.
pub unsafe fn plan(routine: &dyn Routine, arrays: &Arrays, context: &Context) -> Plan {
    static IS_ABSENT: OnceBool = OnceBool::new();
    let settings = context.settings;
    let work = routine.work();
    let plain = Plan {
        work,
        ..Plan::default()
    };
    let least = if settings.residency == Residency::Check {
        1
    } else {
        LEAST_BYTES
    };
    if settings.residency == Residency::Off || work.bytes_held < least as f64 {
        return plain;
    }
    let read = routine
        .operands()
        .into_iter()
        .filter(|operand| operand.access == Access::Read);
    let mut operands: Vec<_> = read
        .map(|operand| arrays.locate(operand.matrix, false).as_stored().1)
        .collect();
    operands.retain(|operand| operand.is_column_major() && operand.bytes() >= least);
    operands.dedup();
    if operands.is_empty() {
        return plain;
    }
    let gpu_set = lifecycle::known_gpu_set();
    if context.mode == Mode::Cpu
        || matches!(gpu_set, Some(Err(_)))
        || IS_ABSENT.get_or_init(device::is_absent)
    {
        if !settings.is_traced() {
            return plain;
        }
        // A report can still say what a GPU would have saved.
        // SAFETY: the caller vouches for the operands.
        let repeated = unsafe { repeated_bytes(&operands) };
        return Plan {
            repeated_bytes: repeated as u64,
            ..plain
        };
    }
    let machine = (context.machine)(
        gpu_set
            .and_then(Result::ok)
            .filter(|_| admission::is_surveyed()),
    );
    let Ok(gpus) = machine.gpus else { return plain };
    let costs = Costs {
        work,
        machine,
        gpu: gpus.rates,
        context,
    };
    let without = costs.with(0.0);
    let best = costs.with(bytes(operands.iter().copied()));
    let is_chosen = settings.zero_copy == Choice::On
        || (context.mode == Mode::Gpu && without.route.devices > 1);
    let could_gain = best.reason.is_gpu() && seconds(&best) <= seconds(&without) && !is_chosen;
    if !could_gain || !cost::can_keep(&work, &machine, settings) {
        return plain;
    }
    if !residency::is_available(Scope::of(settings.residency)) {
        // SAFETY: the caller vouches for the operands.
        let repeated = unsafe { repeated_bytes(&operands) };
        let resident = costs.with(repeated);
        return Plan {
            repeated_bytes: repeated as u64,
            needs_reuse: true,
            untracked: resident.gpu_seconds.filter(|_| resident.reason.is_gpu()),
            ..plain
        };
    }
    // SAFETY: the caller vouches for the operands.
    residency::with_table(|table| unsafe { costs.plan(table, &operands, &without) })
        .unwrap_or(plain)
}

struct Costs<'a> {
    work: Work,
    machine: Machine<'static>,
    gpu: GpuRates,
    context: &'a Context<'a>,
}

impl Costs<'_> {
    fn with(&self, resident_bytes: f64) -> Decision {
        cost::decide(
            &self.work.with_resident(resident_bytes),
            &self.machine,
            self.context.settings,
            self.context.mode,
        )
    }

    /// # Safety
    /// The operands can be read.
    unsafe fn plan(&self, table: &mut Table, operands: &[Matrix<Raw>], without: &Decision) -> Plan {
        let is_checked = self.context.settings.residency == Residency::Check;
        let is_forced = is_checked || self.context.mode == Mode::Gpu;
        let mut reused = vec![];
        let mut repeated = vec![];
        for &operand in operands {
            // SAFETY: the caller vouches for it.
            match unsafe { table.look(operand) } {
                Standing::Resident(unchanged) => reused.push(Reused::Copied(unchanged)),
                Standing::Watched(whole) => repeated.push((operand, Some(whole))),
                Standing::New if !is_checked => {}
                Standing::New | Standing::Seen => repeated.push((operand, None)),
            }
        }
        let resident = reused_bytes(&reused);
        let more = bytes(repeated.iter().map(|&(operand, _)| operand));
        let now = self.with(resident);
        for bytes in reused
            .iter()
            .map(|reused| reused.unchanged().operand().stored_bytes())
        {
            table.account.repay(
                bytes,
                (seconds(without) - seconds(&now)) * bytes / resident,
                &self.gpu,
            );
        }
        for (operand, whole) in repeated {
            let saving = (seconds(&now) - seconds(&self.with(resident + more)))
                * operand.stored_bytes()
                / more;
            let bytes = operand.stored_bytes();
            let is_uploaded = now.reason.is_gpu();
            let investment = Investment {
                bytes,
                is_watched: whole.is_some(),
                is_uploaded,
            };
            let is_due = is_forced || {
                let account = table.credit(operand).filter(|_| saving > 0.0);
                account.is_some_and(|(credit, account)| {
                    account.admit(credit, saving, investment, &self.gpu)
                })
            };
            if !is_due {
                continue;
            }
            if let Some(whole) = whole {
                reused.push(Reused::ToKeep(whole));
                continue;
            }
            let scope = Scope::of(self.context.settings.residency);
            let patience = if is_forced {
                FORCED_PATIENCE
            } else {
                Duration::ZERO
            };
            // SAFETY: the caller vouches for the operand.
            let is_watched = unsafe { table.watch(operand, scope, patience) };
            // Unless it is free, the upload waits for a later call to find the matrix unchanged.
            if is_watched
                && is_uploaded
                // SAFETY: likewise.
                && let Some(Standing::Watched(whole)) = unsafe { table.look_among_watched(operand) }
            {
                reused.push(Reused::ToKeep(whole));
            }
        }
        let work = self.work.with_resident(reused_bytes(&reused));
        Plan {
            work,
            reused,
            repeated_bytes: (resident + more) as u64,
            needs_reuse: !now.reason.is_gpu(),
            untracked: None,
        }
    }
}

impl Plan {
    /// The work as the copy threads see it. The decision leaves out the upload of a matrix that is
    /// to be kept.
    pub fn copied(&self) -> Work {
        self.work.with_resident(reused_bytes(
            self.reused
                .iter()
                .filter(|it| matches!(it, Reused::Copied(_))),
        ))
    }

    /// A call that the CPU wins only for now must not be remembered as the CPU's.
    pub fn explained(&self, decision: Decision) -> Decision {
        match (decision.reason, self.untracked) {
            (Reason::CpuFaster, gpu_seconds @ Some(_)) => Decision {
                gpu_seconds,
                ..decision.because(Reason::Untracked)
            },
            (Reason::CpuFaster, None) if self.needs_reuse => decision.because(Reason::NeedsReuse),
            _ => decision,
        }
    }
}
