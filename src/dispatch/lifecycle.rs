//! Starts the engine, at most once, and stops it at exit. All CUDA work runs on its threads, which
//! keeps the caller's stack, signal mask, floating-point flags and CUDA context out of that work.

use super::engine::Engine;
use super::fleet::Fleet;
use super::patience::Patience;
use super::thread;
use crate::config::{Settings, Timeout};
use crate::cost::Reason;
use crate::device::{self, Error};
use crate::fork;
use crate::output::warn;
use crate::scalar::Precision;
use crate::transfer::guarded;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

/// How long `exit` and `fork` wait for what is under way.
pub(super) const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(1);

static FLEET: OnceLock<Result<Fleet, Reason>> = OnceLock::new();
static ENGINE: OnceLock<Result<Engine, Reason>> = OnceLock::new();
/// The process that started the engine. A forked child has none of its threads, and CUDA does not work there.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// A device is lost or stuck, or the process is exiting.
static STOPPED: AtomicBool = AtomicBool::new(false);
/// A forked child has let go of the driver.
static DISOWNED: AtomicBool = AtomicBool::new(false);
/// Our threads that are loading or starting CUDA's libraries while the program runs on.
static LOADING: AtomicUsize = AtomicUsize::new(0);

pub enum Status {
    NotStarted,
    Starting,
    Running(&'static Fleet),
    Unusable(Reason),
}

pub fn status() -> Status {
    match (ENGINE.get(), health()) {
        (Some(&Err(reason)), _) | (_, Err(reason)) => Status::Unusable(reason),
        (Some(Ok(engine)), _) => Status::Running(engine.fleet()),
        (None, _) if OWNER.load(SeqCst) == 0 => Status::NotStarted,
        (None, _) => Status::Starting,
    }
}

/// This makes a system call, so it is not for every call.
pub(super) fn health() -> Result<(), Reason> {
    match OWNER.load(SeqCst) {
        0 => Ok(()),
        owner if owner != std::process::id() => Err(Reason::Forked),
        _ if is_stopped() => Err(Reason::GpuFailed),
        _ => Ok(()),
    }
}

pub(super) fn is_stopped() -> bool {
    STOPPED.load(SeqCst)
}

/// Sends all later calls to the CPU. Only the first to do so gives its warning.
pub(super) fn give_up(cause: std::fmt::Arguments) {
    if !STOPPED.swap(true, SeqCst) {
        warn(format_args!("{cause}; using the CPU from now on"));
    }
}

pub(super) fn known_fleet() -> Option<Result<&'static Fleet, Reason>> {
    let failure = ENGINE.get().and_then(|engine| engine.as_ref().err());
    failure.map(|&reason| Err(reason)).or_else(|| Some(FLEET.get()?.as_ref().map_err(|&reason| reason)))
}

/// Starts the engine, and waits only until the GPUs are known.
pub fn survey(settings: &'static Settings) -> Result<&'static Fleet, Reason> {
    start(settings, None);
    wait_for(&FLEET, settings)
}

pub(super) fn engine(settings: &'static Settings) -> Result<&'static Engine, Reason> {
    if ENGINE.get().is_none() {
        start(settings, None);
    }
    wait_for(&ENGINE, settings).and_then(|engine| health().map(|()| engine))
}

/// Gets the GPU ready for calls of this kind, in the background.
pub(super) fn prepare(settings: &'static Settings, precision: Precision, with_solver: bool) {
    match ENGINE.get() {
        Some(Ok(engine)) => engine.warm_up(precision, with_solver),
        _ => start(settings, Some((precision, with_solver))),
    }
}

fn wait_for<T>(cell: &'static OnceLock<Result<T, Reason>>, settings: &Settings) -> Result<&'static T, Reason> {
    let mut patience = Patience::new(settings.timeout, 0.0);
    loop {
        if let Some(result) = cell.get() {
            return result.as_ref().map_err(|&reason| reason);
        }
        health()?;
        std::thread::sleep(POLL);
        if !patience.spend(POLL) {
            give_up(format_args!("the GPU did not start in time (see GPU_TIMEOUT)"));
            return Err(Reason::TimedOut);
        }
    }
}

/// Counts in `LOADING` while it lives.
pub(super) struct Loading(());

impl Loading {
    pub fn begin() -> Self {
        LOADING.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Loading {
    fn drop(&mut self) {
        LOADING.fetch_sub(1, SeqCst);
    }
}

fn start(settings: &'static Settings, warm_up: Option<(Precision, bool)>) {
    if OWNER.compare_exchange(0, std::process::id(), SeqCst, SeqCst).is_err() {
        return;
    }
    let fail = |error: Error| {
        if error != Error::Absent && !is_stopped() {
            warn(format_args!("cannot start the GPU ({error}); using the CPU"));
        }
        let _ = (FLEET.set(Err(Reason::NoGpu)), ENGINE.set(Err(Reason::NoGpu)));
    };
    if device::is_absent() {
        return fail(Error::Absent);
    }
    let loading = Loading::begin();
    guard_the_process();
    let body = move || {
        let started = guarded(|| {
            let fleet = Fleet::choose(&device::survey()?, settings)?;
            let fleet = FLEET.get_or_init(|| Ok(fleet)).as_ref().map_err(|_| Error::Absent)?;
            go_on().and_then(|()| Engine::start(fleet, settings))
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

/// Asked between the steps of a start.
pub(super) fn go_on() -> device::Result<()> {
    stop_at_exit();
    if is_stopped() { Err(Error::Failed("it was stopped".to_owned())) } else { Ok(()) }
}

/// A library that is half loaded or in use must be neither forked nor torn down.
fn guard_the_process() {
    struct AtExit;

    impl Drop for AtExit {
        fn drop(&mut self) {
            if is_loading() || health() == Err(Reason::Forked) {
                stop();
            }
        }
    }

    thread_local! {
        /// `exit` drops its thread's values before it runs any handler, even one registered this instant.
        static AT_EXIT: AtExit = const { AtExit };
    }

    // The driver itself forks from our threads.
    extern "C" fn before_fork() {
        if !thread::is_ours() {
            let mut patience = grace();
            // A start takes steps, so it must end before they are held back.
            wait_while(&mut patience, || health().is_ok() && is_loading());
            fork::begin();
            wait_while(&mut patience, || health().is_ok() && fork::is_early());
        }
    }

    extern "C" fn after_fork() {
        if !thread::is_ours() {
            fork::end();
        }
    }

    extern "C" fn in_child() {
        if !thread::is_ours() {
            let _ = AT_EXIT.try_with(|_| {});
        }
    }

    // SAFETY: the handlers cannot unwind, and the library is never unloaded. gettid takes no argument.
    let thread = unsafe {
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(in_child));
        libc::syscall(libc::SYS_gettid)
    };
    if thread == std::process::id().into() {
        let _ = AT_EXIT.try_with(|_| {});
    }
    stop_at_exit();
}

fn is_loading() -> bool {
    LOADING.load(SeqCst) > 0
}

fn grace() -> Patience {
    Patience::new(Timeout::After(GRACE), 0.0)
}

fn wait_while(patience: &mut Patience, condition: impl Fn() -> bool) {
    while condition() && patience.spend(POLL) {
        std::thread::sleep(POLL);
    }
}

/// Exit handlers run last to first, and ours must precede those that tear down CUDA. Its libraries
/// add more of theirs as routines are first used, so this is repeated, ever more rarely.
pub(super) fn stop_at_exit() {
    // SAFETY: `stop` cannot unwind, and the library is never unloaded.
    fork::apart(|| unsafe { libc::atexit(stop) });
}

/// Lets what is in flight finish, and sends later calls to the CPU.
extern "C" fn stop() {
    match health() {
        Ok(()) => {
            STOPPED.store(true, SeqCst);
            wait_while(&mut grace(), is_loading);
            if let Some(Ok(engine)) = ENGINE.get() {
                engine.stop();
            }
        }
        // A fork skips the handlers registered while it waited for the start, so the driver may take this
        // child for the parent. CUDA's exit handlers would then free what the parent is using.
        Err(Reason::Forked) if !DISOWNED.swap(true, SeqCst) => device::disown(),
        Err(_) => {}
    }
}
