//! Starts the engine, at most once. All CUDA work runs on its threads, which
//! keeps the caller's stack, signal mask, floating-point flags and CUDA context out of that work.

use super::engine::Engine;
use super::gpu_set::GpuSet;
use super::health::{self, give_up, is_stopped};
use super::hooks::{self, Loading, POLL, go_on};
use super::neighbours::{self, Ticket};
use super::thread;
use super::wait_budget::WaitBudget;
use crate::config::{Mode, Settings};
use crate::cost::Reason;
use crate::cpu::buffers;
use crate::device::{self, Error, TrialContext, catch_panic};
use crate::loader;
use crate::matrix::scalar::Precision;
use crate::sys::output::warn;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// The heaps, stacks and pinned memory of a start.
const START_WRITABLE_BYTES: usize = 512 << 20;
/// The least time between two attempts to start on a GPU that is full. Each makes a context.
const RETRY_AFTER: Duration = Duration::from_secs(2);

static GPU_SET: OnceLock<Result<GpuSet, Reason>> = OnceLock::new();
static ENGINE: OnceLock<Result<Engine, Reason>> = OnceLock::new();
/// The user has been told why there is no GPU.
static WARNED: AtomicBool = AtomicBool::new(false);
/// The thread of a start that has found the GPU full, and waits to be asked for it again.
static DEFERRED: OnceLock<Thread> = OnceLock::new();
/// A call needs the GPU, however full it is.
static INSISTS: AtomicBool = AtomicBool::new(false);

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
        (None, _) if DEFERRED.get().is_some() => Status::Unusable(Reason::Full),
        (None, _) => Status::Starting,
    }
}

pub(super) fn known_gpu_set() -> Option<Result<&'static GpuSet, Reason>> {
    let failure = ENGINE.get().and_then(|engine| engine.as_ref().err());
    failure
        .map(|&reason| Err(reason))
        .or_else(|| Some(GPU_SET.get()?.as_ref().map_err(|&reason| reason)))
}

/// Whether the program should be the first to initialize CUDA. Once that is done, a forked child
/// cannot use it, and `CUDA_VISIBLE_DEVICES` is not read again. A user who asks for an immediate
/// start accepts that.
pub fn is_left_to_program(settings: &Settings, mode: Mode) -> bool {
    !health::is_claimed() && defers_to_program(settings, mode) && device::program_may_start_gpu()
}

pub(super) fn defers_to_program(settings: &Settings, mode: Mode) -> bool {
    !settings.eager_start && mode != Mode::Gpu
}

/// Even a start that fails keeps its libraries, stacks and heaps.
pub(super) fn has_address_space() -> bool {
    buffers::can_keep(device::START_BYTES, START_WRITABLE_BYTES)
}

/// Starts the engine, and waits only until the GPUs are known.
pub fn survey(settings: &'static Settings) -> Result<&'static GpuSet, Reason> {
    if loader::is_inside_loader() && GPU_SET.get().is_none() {
        return Err(Reason::InsideLoader);
    }
    start(settings, None);
    wait_for(&GPU_SET, settings)
}

/// A caller that `insists` gets it even if other processes have filled the GPU.
pub(super) fn engine(
    settings: &'static Settings,
    insists: bool,
) -> Result<&'static Engine, Reason> {
    if ENGINE.get().is_none() {
        INSISTS.fetch_or(insists, Relaxed);
        start(settings, None);
    }
    wait_for(&ENGINE, settings).and_then(|engine| health::check().map(|()| engine))
}

/// Gets the GPU ready for products in this precision, in the background.
pub(super) fn prepare(settings: &'static Settings, precision: Precision) {
    start(settings, Some(precision));
}

/// Loads cuSOLVER in the background, once the GPU has started. Products do not wait for it.
pub(super) fn prepare_solver(settings: &'static Settings) {
    static BEGUN: AtomicBool = AtomicBool::new(false);
    if BEGUN.swap(true, Relaxed) || matches!(status(), Status::Unusable(_)) {
        return;
    }
    let loading = Loading::begin();
    let load = move || {
        wait_for(&ENGINE, settings).map_err(|_| Error::Absent)?;
        go_on()?;
        device::load_solver();
        go_on()
    };
    // If this fails, the first call that needs cuSOLVER tries again.
    let _ = thread::spawn("offblas-start", move || {
        let _ = catch_panic(load);
        drop(loading);
        thread::linger()
    });
}

/// For a user who has asked for the GPU. A start that failed has given its cause already.
pub(super) fn warn_of_no_gpu() {
    if !WARNED.swap(true, Relaxed) {
        warn("the mode is gpu, but there is no GPU; using the CPU (`offblas doctor` says more)");
    }
}

/// Waits for the calls in flight, as the process exits.
fn wind_down() {
    if let Some(Ok(engine)) = ENGINE.get() {
        engine.stop();
    }
}

fn wait_for<T>(
    cell: &'static OnceLock<Result<T, Reason>>,
    settings: &Settings,
) -> Result<&'static T, Reason> {
    let mut budget = WaitBudget::new(settings.timeout, 0.0);
    loop {
        if let Some(result) = cell.get() {
            return result.as_ref().map_err(|&reason| reason);
        }
        health::check()?;
        if let Some(start) = DEFERRED.get() {
            start.unpark();
            if !INSISTS.load(Relaxed) {
                return Err(Reason::Full);
            }
        }
        std::thread::sleep(POLL);
        if !budget.spend(POLL) {
            give_up(format_args!(
                "the GPU did not start in time (see GPU_TIMEOUT)"
            ));
            return Err(Reason::TimedOut);
        }
    }
}

/// Returns `None` if the other processes leave too little of the GPU's memory.
fn start_in_turn(
    ticket: Ticket,
    gpu_set: &'static GpuSet,
    settings: &'static Settings,
) -> device::Result<Option<Engine>> {
    let (ordinal, gpu) = &gpu_set.members[0];
    neighbours::choose(gpu);
    ticket.await_turn()?;
    go_on()?;
    let mut ticket = Some(ticket);
    let mut trial = None;
    if neighbours::have_contexts() && !INSISTS.load(Relaxed) {
        match TrialContext::new(*ordinal, gpu) {
            Ok(context) if neighbours::have_room(context.free_bytes) => trial = Some(context),
            Ok(_) | Err(Error::OutOfMemory) => return Ok(None),
            Err(error) => return Err(error),
        }
    }
    let announced = neighbours::announce_context();
    // The rest of a start holds up no other.
    ticket.take_if(|_| trial.is_some());
    go_on()?;
    let engine = Engine::start(gpu_set, settings)?;
    // The context lasts until the process ends.
    std::mem::forget(announced);
    Ok(Some(engine))
}

/// Returns when a call wants the GPU, some time from now.
fn await_next_call() {
    DEFERRED.get_or_init(std::thread::current);
    let start = Instant::now();
    while start.elapsed() < RETRY_AFTER && !INSISTS.load(Relaxed) {
        std::thread::park();
    }
}

fn start(settings: &'static Settings, warm_up: Option<Precision>) {
    if !health::claim() {
        return;
    }
    let fail = |error: Error| {
        if error != Error::Absent && !WARNED.swap(true, Relaxed) && !is_stopped() {
            warn(format_args!(
                "cannot start the GPU ({error}); using the CPU"
            ));
        }
        let _ = GPU_SET.set(Err(Reason::NoGpu));
        let _ = ENGINE.set(Err(Reason::NoGpu));
    };
    if device::is_absent() {
        return fail(Error::Absent);
    }
    if !has_address_space() {
        let gibibytes = device::START_BYTES.div_ceil(1 << 30);
        return fail(Error::Failed(format!(
            "it would take {gibibytes} GiB of address space, and ulimit leaves too little"
        )));
    }
    let loading = Loading::begin();
    hooks::install(wind_down);
    let ticket = Ticket::take(settings);
    let body = move || {
        let mut loading = Some(loading);
        let started = catch_panic(|| {
            let gpu_set = GpuSet::choose(&device::survey()?, settings)?;
            let gpu_set = GPU_SET
                .get_or_init(|| Ok(gpu_set))
                .as_ref()
                .map_err(|_| Error::Absent)?;
            // If no call is waiting, the steps take turns on one core. Otherwise cuBLAS loads
            // beside the next.
            if warm_up.is_some() {
                go_on()?;
                device::load_blas(gpu_set.oldest_capability());
            }
            let mut ticket = ticket;
            loop {
                if let Some(engine) = start_in_turn(ticket, gpu_set, settings)? {
                    return Ok(engine);
                }
                drop(loading.take());
                await_next_call();
                loading = Some(Loading::begin());
                ticket = Ticket::take(settings);
            }
        });
        match started {
            Ok(engine) => {
                if let Some(precision) = warm_up {
                    engine.warm_up(precision);
                }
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
