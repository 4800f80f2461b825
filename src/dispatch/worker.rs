//! The thread that drives one device.

use super::gpu_set::GpuSet;
use super::hooks::{self, Loading};
use super::{health, neighbours, thread};
use crate::config::Settings;
use crate::cost::{Reason, Route};
use crate::device::{self, Error, Kernel, Options};
use crate::matrix::Op;
use crate::matrix::scalar::{Precision, Scalar};
use crate::registry::name::Name;
use crate::routines::Routine;
use crate::sys::output::warn;
use crate::transfer::caller::{CallerMemory, Outputs};
use crate::transfer::{self, CancelGate, Failure, Job, Limits, Link, PoolHandle};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

/// Pooled memory goes back after this long without a call, and a resident matrix after this long
/// without a use.
const IDLE: Duration = Duration::from_secs(2);
/// The order of the product by which cuBLAS is made to load its kernels.
const WARM_UP_ORDER: usize = 256;

/// One call, for all its devices.
pub struct SharedCall {
    routine: Arc<dyn Routine>,
    pub job: Job,
    /// By whoever comes first: the worker that runs the share, or the caller who cancels it.
    claimed: Vec<AtomicBool>,
    ended: Vec<AtomicBool>,
}

impl SharedCall {
    /// # Safety
    /// The memory that `job` was made from stays borrowed until each share has ended, has been
    /// cancelled, or has had its worker shut out.
    pub unsafe fn new(routine: Arc<dyn Routine>, job: Job) -> Self {
        let flags = || (0..job.route().devices).map(|_| false.into()).collect();
        Self {
            routine,
            claimed: flags(),
            ended: flags(),
            job,
        }
    }

    /// A place for each share's answer.
    pub fn unanswered(&self) -> Vec<Option<Answer>> {
        self.ended.iter().map(|_| None).collect()
    }

    /// Whether the share has run or never will.
    pub fn has_ended(&self, index: usize) -> bool {
        self.ended[index].load(SeqCst)
    }

    fn claim(&self, index: usize) -> bool {
        !self.claimed[index].swap(true, SeqCst)
    }

    /// Says whether the share had not begun.
    pub fn cancel(&self, index: usize) -> bool {
        let is_ours = self.claim(index);
        if is_ours {
            self.job.withdraw(index);
        }
        is_ours
    }
}

/// What a share has come to: the outputs that are still to be committed, or why it failed.
pub type Answer = Result<Outputs, Reason>;

pub struct Share {
    pub call: Arc<SharedCall>,
    pub index: usize,
    pub reply: SyncSender<(usize, Answer)>,
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.call.cancel(self.index) {
            let _ = self.reply.send((self.index, Err(Reason::GpuFailed)));
        }
        self.call.ended[self.index].store(true, SeqCst);
    }
}

pub enum Request {
    Run(Share),
    WarmUp(Precision, Loading),
    /// Answered by dropping the sender.
    Stop {
        _reply: SyncSender<()>,
    },
}

pub struct Worker {
    requests: Sender<Request>,
    gate: Arc<CancelGate>,
    pool: PoolHandle,
}

impl Worker {
    /// The result waits for the worker, and the least rate at which it reads its peers' memory.
    pub fn start(
        gpu_set: &'static GpuSet,
        index: usize,
        settings: &'static Settings,
    ) -> impl FnOnce() -> device::Result<(Self, f64)> {
        let (requests, inbox) = mpsc::channel();
        let (report, started) = mpsc::sync_channel(1);
        let body = move || {
            match device::catch_panic(|| open(gpu_set, index, settings)) {
                Ok((link, peer_bytes)) => {
                    hooks::stop_at_exit();
                    let _ = report.send(Ok((link.gate(), link.pool(), peer_bytes)));
                    serve(link, inbox);
                }
                Err(error) => drop(report.send(Err(error))),
            }
            thread::linger()
        };
        let spawned = thread::spawn("offblas-gpu", body);
        move || {
            spawned.map_err(|error| Error::Failed(format!("no thread: {error}")))?;
            let (gate, pool, peer_bytes) = started.recv().unwrap_or(Err(Error::Absent))?;
            Ok((
                Self {
                    requests,
                    gate,
                    pool,
                },
                peer_bytes,
            ))
        }
    }

    /// A request that the worker will never see is dropped, which answers it.
    pub fn send(&self, request: Request) {
        let _ = self.requests.send(request);
    }

    pub fn run(&self, share: Share) {
        self.pool
            .wake(share.call.job.limits(), || self.send(Request::Run(share)));
    }

    /// Returns once neither the worker nor its copy threads can touch a caller's memory again.
    pub fn shut_out(&self) {
        self.gate.close();
        self.pool.drain();
    }
}

fn open(gpu_set: &GpuSet, index: usize, settings: &Settings) -> device::Result<(Link, f64)> {
    let (id, attributes) = &gpu_set.members[index];
    let options = Options {
        memory_limit: settings
            .memory_limit
            .map(|bytes| bytes / gpu_set.listings(*id)),
        reserve: if index == 0 {
            neighbours::reserve
        } else {
            || 0
        },
        multiprocessors: settings.multiprocessors,
        high_priority: settings.high_priority,
        oldest_capability: gpu_set.oldest_capability(),
        go_on: hooks::go_on,
    };
    let mut device = device::open(*id, attributes, &options)?;
    let peers = gpu_set
        .members
        .iter()
        .enumerate()
        .filter(|&(other, _)| other != index);
    let rates = peers.map(|(_, &(peer, _))| {
        if settings.no_peer_to_peer {
            0.0
        } else {
            device.connect(peer).unwrap_or(0.0)
        }
    });
    let peer_bytes = rates.fold(f64::INFINITY, f64::min);
    Ok((Link::new(device, attributes)?, peer_bytes))
}

/// Waits up to `time` without going to sleep.
pub fn spin<T>(channel: &Receiver<T>, time: Duration, relax: fn()) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < time {
        if let Ok(message) = channel.try_recv() {
            return Some(message);
        }
        relax();
    }
    None
}

fn serve(mut link: Link, inbox: Receiver<Request>) {
    let gate = link.gate();
    let pool = link.pool();
    let mut calls = [0u64; Name::INDICES];
    let mut awake = Duration::ZERO;
    loop {
        let at_once = || spin(&inbox, awake, transfer::poll);
        let request = match gate
            .outside(|| pool.idle(|| at_once().map_or_else(|| inbox.recv_timeout(IDLE), Ok)))
        {
            Err(RecvTimeoutError::Timeout) if is_usable(&mut link) => {
                link.trim();
                gate.outside(|| pool.idle(|| inbox.recv().ok()))
            }
            received => received.ok(),
        };
        match request.filter(|_| is_usable(&mut link)) {
            Some(Request::Run(share)) if share.call.claim(share.index) => {
                let SharedCall { routine, job, .. } = &*share.call;
                let count = &mut calls[routine.work().name.index()];
                let announced = (share.index == 0).then(neighbours::announce_call);
                // SAFETY: the call's maker keeps the memory borrowed for a share that has been
                // claimed, and a routine gives each share a block of the result of its own.
                let result = unsafe {
                    link.run_share(job, share.index, &routine.operands(), |pipeline| {
                        routine.run(pipeline)
                    })
                };
                drop(announced);
                // The caller may be waiting for this very core.
                awake = if job.limits().is_crowded {
                    Duration::ZERO
                } else {
                    transfer::SPIN
                };
                *count += 1;
                if count.is_power_of_two() {
                    hooks::stop_at_exit();
                }
                let answer = result.map_err(reason_for);
                // Before the answer, so that the caller's next call knows which copies are left.
                if !health::is_stopped() {
                    link.free_idle_copies(IDLE);
                }
                let _ = share.reply.send((share.index, answer));
            }
            Some(Request::Run(_)) => {}
            Some(Request::WarmUp(precision, _loading)) => warm_up(&mut link, precision),
            Some(Request::Stop { .. }) | None => break,
        }
    }
    // A lost device, or one whose libraries are being torn down, must not be called even to free
    // it.
    link.abandon();
}

fn is_usable(link: &mut Link) -> bool {
    if !health::is_stopped() && link.with_device(|device| Ok(device.is_intact())) != Ok(true) {
        health::give_up(format_args!("the program has reset the GPU"));
    }
    !health::is_stopped()
}

fn warm_up(link: &mut Link, precision: Precision) {
    let result = link.run(
        &mut CallerMemory::none(),
        Route::default(),
        Limits::of(1),
        &[],
        |pipeline| {
            let mut square = || pipeline.scratch(precision, WARM_UP_ORDER, WARM_UP_ORDER);
            let a = square()?;
            let c = square()?;
            let op = Op::Plain;
            pipeline.launch(Kernel::Zero { c: a });
            pipeline.launch(Kernel::Gemm {
                alpha: Scalar::ONE,
                op_a: op,
                a,
                op_b: op,
                b: a,
                beta: Scalar::ZERO,
                c,
            });
            Ok(())
        },
    );
    hooks::stop_at_exit();
    if let Err(Failure { error, lost: true }) = result {
        give_up_on(&error);
    }
}

fn give_up_on(error: &Error) {
    health::give_up(format_args!("the GPU failed ({error})"));
}

fn reason_for(failure: Failure) -> Reason {
    static WARNED: Once = Once::new();
    match failure.error {
        error if failure.lost => give_up_on(&error),
        Error::OutOfMemory => return Reason::OutOfMemory,
        Error::ExtremeValues => return Reason::ExtremeValues,
        Error::Degenerate => return Reason::Degenerate,
        Error::Graded => return Reason::Graded,
        Error::FailedCheck => return Reason::FailedCheck,
        Error::WideRange => return Reason::WideRange,
        Error::Unsupported => return Reason::Unsupported,
        error => WARNED.call_once(|| {
            warn(format_args!(
                "a GPU call failed ({error}); it ran on the CPU"
            ))
        }),
    }
    Reason::GpuFailed
}
