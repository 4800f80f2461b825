//! Starts the engine, at most once. All CUDA work runs on its threads, which
//! keeps the caller's stack, signal mask, floating-point flags and CUDA context out of that work.

use super::engine::Engine;
use super::gpu_set::GpuSet;
use super::health::{self, give_up, is_stopped};
use super::hooks::{self, Loading, POLL, go_on};
use super::thread;
use super::wait_budget::WaitBudget;
use crate::address_space;
use crate::config::{Mode, Settings};
use crate::cost::Reason;
use crate::device::catch_panic;
use crate::device::{self, Error};
use crate::output::warn;
use crate::scalar::Precision;
use std::sync::OnceLock;

/// The heaps, stacks and pinned memory of a start.
const START_WRITABLE_BYTES: usize = 512 << 20;

static GPU_SET: OnceLock<Result<GpuSet, Reason>> = OnceLock::new();
static ENGINE: OnceLock<Result<Engine, Reason>> = OnceLock::new();

pub enum Status {
    NotStarted,
    Starting,
    Running(&'static GpuSet),
    Unusable(Reason),
}

pub fn status() -> Status {
    match (ENGINE.get(), health::check()) {
        (Some(&Err(reason)), _) | (_, Err(reason)) => Status::Unusable(reason),
        (Some(Ok(engine)), _) => Status::Running(engine.gpu_set()),
        (None, _) if !health::is_claimed() => Status::NotStarted,
        (None, _) => Status::Starting,
    }
}

pub(super) fn known_gpu_set() -> Option<Result<&'static GpuSet, Reason>> {
    let failure = ENGINE.get().and_then(|engine| engine.as_ref().err());
    failure.map(|&reason| Err(reason)).or_else(|| Some(GPU_SET.get()?.as_ref().map_err(|&reason| reason)))
}

/// Whether the program should be the first to initialize CUDA. Once that is done, a forked child cannot use it, and
/// `CUDA_VISIBLE_DEVICES` is not read again. A user who asks for an immediate start accepts that.
pub fn is_left_to_program(settings: &Settings, mode: Mode) -> bool {
    !health::is_claimed() && !settings.eager_start && mode != Mode::Gpu && device::program_may_start_gpu()
}

/// Starts the engine, and waits only until the GPUs are known.
pub fn survey(settings: &'static Settings) -> Result<&'static GpuSet, Reason> {
    start(settings, None);
    wait_for(&GPU_SET, settings)
}

pub(super) fn engine(settings: &'static Settings) -> Result<&'static Engine, Reason> {
    if ENGINE.get().is_none() {
        start(settings, None);
    }
    wait_for(&ENGINE, settings).and_then(|engine| health::check().map(|()| engine))
}

/// Gets the GPU ready for calls of this kind, in the background.
pub(super) fn prepare(settings: &'static Settings, precision: Precision, with_solver: bool) {
    match ENGINE.get() {
        Some(Ok(engine)) => engine.warm_up(precision, with_solver),
        _ => start(settings, Some((precision, with_solver))),
    }
}

fn wait_for<T>(cell: &'static OnceLock<Result<T, Reason>>, settings: &Settings) -> Result<&'static T, Reason> {
    let mut budget = WaitBudget::new(settings.timeout, 0.0);
    loop {
        if let Some(result) = cell.get() {
            return result.as_ref().map_err(|&reason| reason);
        }
        health::check()?;
        std::thread::sleep(POLL);
        if !budget.spend(POLL) {
            give_up(format_args!("the GPU did not start in time (see GPU_TIMEOUT)"));
            return Err(Reason::TimedOut);
        }
    }
}

fn start(settings: &'static Settings, warm_up: Option<(Precision, bool)>) {
    if !health::claim() {
        return;
    }
    let fail = |error: Error| {
        if error != Error::Absent && !is_stopped() {
            warn(format_args!("cannot start the GPU ({error}); using the CPU"));
        }
        let _ = (GPU_SET.set(Err(Reason::NoGpu)), ENGINE.set(Err(Reason::NoGpu)));
    };
    if device::is_absent() {
        return fail(Error::Absent);
    }
    // Even a start that fails keeps its libraries, stacks and heaps.
    if !address_space::can_keep(device::START_BYTES, START_WRITABLE_BYTES) {
        let gibibytes = device::START_BYTES.div_ceil(1 << 30);
        return fail(Error::Failed(format!(
            "it would take {gibibytes} GiB of address space, and ulimit leaves too little"
        )));
    }
    let loading = Loading::begin();
    hooks::install(|| ENGINE.get().into_iter().flatten().for_each(Engine::stop));
    let body = move || {
        let started = catch_panic(|| {
            let gpu_set = GpuSet::choose(&device::survey()?, settings)?;
            let gpu_set = GPU_SET.get_or_init(|| Ok(gpu_set)).as_ref().map_err(|_| Error::Absent)?;
            go_on().and_then(|()| Engine::start(gpu_set, settings))
        });
        match started {
            Ok(engine) => {
                warm_up.inspect(|&(precision, with_solver)| engine.warm_up(precision, with_solver));
                let _ = ENGINE.set(Ok(engine));
            }
            Err(Error::Absent) => return fail(Error::Absent),
            Err(error) => fail(error),
        }
        drop(loading);
        thread::linger()
    };
    if let Err(error) = thread::spawn("offblas-start", body) {
        fail(Error::Failed(format!("no thread: {error}")));
    }
}
