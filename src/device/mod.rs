//! What the pipeline needs from a GPU: memory, three ordered streams, and kernels.

mod batched;
mod budget;
pub mod cuda;
mod driver_files;
#[cfg(feature = "emulated")]
pub mod emulated;
mod emulation;
mod int_vector;
mod kernel;

pub use batched::{Batched, Stack};
pub use budget::Budget;
pub use driver_files::disown;
pub use emulation::{EmulationMemory, MOST_MANTISSA_BITS, Obstacle};
pub use int_vector::IntVector;
pub use kernel::{Factor, Feature, Kernel};

#[cfg(not(feature = "emulated"))]
use cuda as platform;
#[cfg(feature = "emulated")]
use emulated as platform;
pub use platform::{
    START_BYTES, TrialContext, can_access_peer, emulation_obstacle, integrated_profile, is_absent,
    is_device_memory, is_known_to_driver, load_blas, load_solver, open, program_has_cuda,
    program_may_start_gpu, program_uses_gpu, seems_present, shared_file, survey,
};

use crate::matrix::scalar::Precision;
use crate::matrix::{Gpu, Matrix, Raw};
use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// This machine has no driver or no GPU, which is no fault.
    Absent,
    OutOfMemory,
    /// The device cannot do this call, but can do others.
    Unsupported,
    /// The data holds NaN or infinity, or is of a scale that the kernels may not cope with.
    ExtremeValues,
    /// A factorization broke down or came close to it.
    Degenerate,
    /// The matrix's rows or columns are of very different scales, and the CPU is more accurate.
    Graded,
    /// A kernel reported success, and its result is wrong.
    FailedCheck,
    /// cuBLAS has declined to emulate so much of the call that the CPU is faster.
    WideRange,
    Failed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Absent => "there is no GPU",
            Self::OutOfMemory => "out of memory",
            Self::Unsupported => "the operation is not supported",
            Self::ExtremeValues => "extreme values",
            Self::Degenerate => "a degenerate matrix",
            Self::Graded => "a graded matrix",
            Self::FailedCheck => "a wrong result",
            Self::WideRange => "a wide range of exponents",
            Self::Failed(cause) => cause,
        })
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Turns a panic into an error.
pub fn catch_panic<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::Failed(format!(
            "internal error: {}",
            text.unwrap_or("panic")
        )))
    })
}

/// An allocation on a device, aligned to 256 bytes. Only that device makes one, and freeing it
/// consumes it. One that is dropped is leaked, since a lost device must not be called.
#[derive(Debug)]
#[must_use]
pub struct DeviceBuffer(Range<usize>);

impl DeviceBuffer {
    pub fn extent(&self) -> Range<usize> {
        self.0.clone()
    }
}

#[derive(Clone, Debug)]
pub struct Attributes {
    pub name: String,
    /// Its PCI address.
    pub bus: String,
    /// The compute capability, major and minor.
    pub capability: (u32, u32),
    pub multiprocessors: u32,
    pub clock_hz: f64,
    /// How many times faster single precision runs than double.
    pub single_to_double: u32,
    pub memory_bytes: usize,
    /// The peak in bytes a second, or zero if the driver does not say.
    pub memory_bandwidth: f64,
    /// Its memory is the system's.
    pub integrated: bool,
    /// It can page-lock and map the program's memory.
    pub can_register: bool,
    /// It can address the program's memory as it is.
    pub reads_pageable: bool,
    /// It serves one process at a time, and this one does not have it yet.
    pub is_exclusive: bool,
}

impl Attributes {
    /// As every GeForce is.
    pub fn is_weak_in_doubles(&self) -> bool {
        self.single_to_double >= 16
    }
}

/// How a device is opened.
#[derive(Clone, Copy)]
pub struct Options {
    pub memory_limit: Option<usize>,
    /// For the [`Budget`].
    pub reserve: fn() -> usize,
    /// How many multiprocessors cuBLAS should plan for.
    pub multiprocessors: Option<usize>,
    pub high_priority: bool,
    /// The least compute capability among the GPUs in use, which all share one cuBLAS.
    pub oldest_capability: (u32, u32),
    /// Asked between the slow steps, so that an exiting process need not wait for them all.
    pub go_on: fn() -> Result<()>,
}

impl Options {
    /// For a command that opens one GPU by itself, with no limits.
    pub fn for_one(gpu: &Attributes) -> Self {
        Self {
            memory_limit: None,
            reserve: || 0,
            multiprocessors: None,
            high_priority: false,
            oldest_capability: gpu.capability,
            go_on: || Ok(()),
        }
    }
}

/// Each stream runs its steps in order, and runs beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Upload,
    Compute,
    Download,
    /// For a factorization's next panel, while the compute stream updates the other columns.
    Panel,
}

/// A point in a stream, reached when every step queued before it has finished.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    stream: Stream,
    position: u64,
}

/// One GPU, driven from one thread. Copies and kernels are queued and finish later.
#[allow(unsafe_code)]
pub trait Device {
    /// False once the program has reset the GPU, which frees our memory and streams with its own.
    fn is_intact(&mut self) -> bool;
    /// Gets ready to run the kernels that need `feature`, or says that it cannot.
    fn require(&mut self, feature: Feature, precision: Precision) -> Result<()>;
    /// Says whether the next kernels belong to a call that emulates doubles, or fails if this
    /// device cannot.
    fn emulate_doubles(&mut self, wanted: bool) -> Result<()>;
    /// The workspace for an emulated product whose result has at most `side` rows and columns, each
    /// element a sum of at most `depth` terms.
    fn emulation_bytes(&self, precision: Precision, side: usize, depth: usize) -> usize;
    /// Frees what the kernels keep between calls.
    fn trim(&mut self);

    /// The bytes that the [`Budget`] still allows.
    fn room(&mut self) -> Result<usize>;
    fn allocate(&mut self, bytes: usize) -> Result<DeviceBuffer>;
    fn free(&mut self, buffer: DeviceBuffer);
    /// Page-locked host memory, which lasts as long as the device.
    fn allocate_pinned(&mut self, bytes: usize) -> Result<Raw>;
    /// Locks whole pages of the program's, and returns the device's address for them.
    fn register(&mut self, pages: Range<usize>, writable: bool) -> Result<usize>;
    fn unregister(&mut self, start: usize);
    /// Lets this device read the memory of GPU number `peer`, and returns the bytes a second at
    /// which it does.
    fn connect(&mut self, peer: usize) -> Result<f64>;
    /// Undoes that, if it was done.
    fn disconnect(&mut self, peer: usize) -> Result<()>;
    /// The bytes a second at which it copies from that GPU as things stand, which may be by way of
    /// the host.
    fn read_rate(&mut self, peer: usize) -> Result<f64>;
    /// Waits for the work that the program itself has queued on this GPU.
    fn await_program(&mut self) -> Result<()>;

    /// Copies a whole rectangle from pinned memory.
    ///
    /// # Safety
    /// The two have one shape, and stay allocated and otherwise untouched until a later mark of the
    /// stream is reached.
    unsafe fn upload(&mut self, from: Matrix<Raw>, to: Matrix<Gpu>) -> Result<()>;
    /// Copies a whole rectangle to pinned memory.
    ///
    /// # Safety
    /// As for [`Self::upload`].
    unsafe fn download(&mut self, stream: Stream, from: Matrix<Gpu>, to: Matrix<Raw>)
    -> Result<()>;
    /// Copies a whole rectangle to or from registered pages, or the memory of a peer or of the
    /// program.
    ///
    /// # Safety
    /// As for [`Self::upload`].
    unsafe fn copy(&mut self, stream: Stream, from: Matrix<Gpu>, to: Matrix<Gpu>) -> Result<()>;
    /// # Safety
    /// The kernel [is consistent](Kernel::is_consistent), and its matrices stay allocated until a
    /// later mark of the compute stream is reached.
    unsafe fn launch(&mut self, kernel: &Kernel) -> Result<()>;
    /// Computes a [`Kernel::Gemm`] in double precision by integer arithmetic, if its factors allow.
    ///
    /// # Safety
    /// As for [`Self::launch`], for `memory` too.
    unsafe fn launch_emulated(&mut self, gemm: &Kernel, memory: &EmulationMemory) -> Result<()>;
    /// Queues a `Getrf`, a `Geqrf` or a `Laswp` on the panel stream. A zero pivot need not be an
    /// error here.
    ///
    /// # Safety
    /// As for [`Self::launch`], with a mark of the panel stream. Until then, the compute stream
    /// runs only kernels that [can run beside it](Kernel::can_run_beside_panel).
    unsafe fn launch_panel(&mut self, factor: &Factor) -> Result<()>;

    fn mark(&mut self, stream: Stream) -> Result<Mark>;
    fn reached(&mut self, mark: Mark) -> Result<bool>;
    /// Holds back what is queued on `stream` from now on until `mark` is reached.
    fn order_after(&mut self, stream: Stream, mark: Mark) -> Result<()>;
    /// Waits for everything queued. An error here means that the device is lost.
    fn drain(&mut self) -> Result<()>;
}
