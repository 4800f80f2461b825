//! The NVIDIA device, and the only place that names cudarc. It uses cudarc's raw layer: the safe
//! one panics on a missing library and unwraps on drop.
#![allow(unsafe_code)]

mod batched;
mod blas;
mod context;
mod copy;
mod defects;
mod dense;
mod emulation;
mod factor;
pub mod installed;
mod large;
mod level2;
mod level3;
mod libraries;
pub mod loader;
mod memory;
mod parameters;
mod places;
mod solver;
mod spectral;
mod status;
mod stream;
mod substitution;
mod survey;
mod symbols;
mod workspace;

pub use context::TrialContext;
pub use emulation::emulation_obstacle;
pub use survey::{
    DEVICE_FILES, START_BYTES, can_access_peer, integrated_profile, is_absent, is_device_memory,
    is_known_to_driver, program_has_cuda, program_may_start_gpu, program_uses_gpu, seems_present,
    shared_file, survey,
};

use super::{
    Attributes, Batched, Budget, Device, DeviceBuffer, EmulationMemory, Error, Factor, Feature,
    Kernel, Mark, Options, Result, Stream,
};
use crate::matrix::scalar::Precision;
use crate::matrix::{Gpu, Matrix, Raw, ranges};
use blas::Blas;
use cudarc::driver::sys::{self as cu, CUmemorytype::*};
use defects::{Platform, Remedy};
use emulation::Emulation;
use memory::Memory;
use solver::Solver;
use std::ops::Range;
use std::time::Instant;
use stream::CudaStream;
use symbols::{call, output, status_of};
use workspace::Workspace;

/// Enough for a copy between two GPUs to reach its rate.
const PEER_PROBE_BYTES: usize = 16 << 20;

pub struct Cuda {
    ordinal: usize,
    context: cu::CUcontext,
    streams: [CudaStream; 4],
    capability: (u32, u32),
    blas: Blas,
    /// Started on first use, which a program that only multiplies never pays for.
    solver: Option<Result<Solver>>,
    /// Likewise.
    emulation: Option<Result<Emulation>>,
    /// The call under way emulates doubles.
    emulates: bool,
    workspace: Workspace,
    /// The pinned memory's address and identity.
    pinned: Option<(usize, u64)>,
}

/// Loads cuBLAS for GPUs from this capability up. It is for [`open`] to report a failure.
pub fn load_blas(oldest_capability: (u32, u32)) {
    let _ = loader::toolkit_for(oldest_capability);
}

/// Likewise for cuSOLVER, after that and ahead of the first call that needs it.
pub fn load_solver() {
    let _ = loader::solver();
}

/// Makes the context current on this thread alone. The device lasts until the process ends.
pub fn open(ordinal: usize, attributes: &Attributes, options: &Options) -> Result<Box<dyn Device>> {
    let context = context::retain(ordinal)?;
    (options.go_on)()?;
    if let Err(error) = loader::toolkit_for(options.oldest_capability) {
        // SAFETY: this gives up the reference that was just taken.
        let _ = unsafe { context::release(ordinal) };
        return Err(error);
    }
    // SAFETY: the context is retained.
    unsafe { call!(cu::cuCtxSetCurrent(context)) }?;
    // Otherwise our allocations would break a graph that the program is capturing on another
    // thread.
    let mut mode = cu::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the call exchanges its argument with this thread's mode.
    let _ = unsafe { call!(cu::cuThreadExchangeStreamCaptureMode(&mut mode)) };
    (options.go_on)()?;
    let stream = || CudaStream::new(options.high_priority);
    // A panel's many short kernels would each wait for the whole of an update.
    let panel = CudaStream::new(true)?;
    let streams = [stream()?, stream()?, stream()?, panel];
    let compute = streams[Stream::Compute as usize].raw();
    let multiprocessors = options
        .multiprocessors
        .filter(|&count| count < attributes.multiprocessors as usize);
    let blas = Blas::new(compute, multiprocessors)?;
    let workspace = Workspace::new(
        compute,
        Memory(Budget {
            reserve: options.reserve,
            ..Budget::new(options.memory_limit, attributes.integrated)
        }),
    );
    let capability = attributes.capability;
    Ok(Box::new(Cuda {
        ordinal,
        context,
        streams,
        capability,
        blas,
        solver: None,
        emulation: None,
        emulates: false,
        workspace,
        pinned: None,
    }))
}

impl Cuda {
    fn stream(&mut self, stream: Stream) -> &mut CudaStream {
        &mut self.streams[stream as usize]
    }

    fn solver(&self) -> Option<&Solver> {
        self.solver.as_ref()?.as_ref().ok()
    }

    fn emulation(&self) -> Option<&Emulation> {
        self.emulation
            .as_ref()?
            .as_ref()
            .ok()
            .filter(|_| self.emulates)
    }

    fn platform(&self) -> Platform {
        Platform {
            blas: self.blas.version,
            solver: self.solver().map(|solver| solver.version),
            capability: self.capability,
            emulates: self.blas.always_emulates,
        }
    }

    /// # Safety
    /// As for [`Device::launch`].
    unsafe fn launch_in_parts(&mut self, kernel: &Batched, most: usize) -> Result<()> {
        // SAFETY: a part of the kernel stays within its matrices.
        ranges(0..kernel.count(), most)
            .try_for_each(|range| unsafe { self.launch(&Kernel::Batched(kernel.cut(range))) })
    }

    /// # Safety
    /// As for [`Device::launch`].
    unsafe fn launch_batched(&mut self, kernel: &Batched, remedy: Option<Remedy>) -> Result<()> {
        let solver = self.solver.as_ref().and_then(|solver| solver.as_ref().ok());
        // SAFETY: the caller vouches for the kernel.
        match unsafe { batched::launch(kernel, remedy, &self.blas, solver, &mut self.workspace) } {
            // The eigensolver's workspace is many times the size of its matrices, which are still
            // untouched.
            // SAFETY: likewise.
            Err(Error::OutOfMemory) if kernel.count() > 1 => unsafe {
                self.launch_in_parts(kernel, kernel.count().div_ceil(2))
            },
            result => result,
        }
    }

    /// Times a copy from `source`, which is `PEER_PROBE_BYTES` of a peer's memory.
    fn rate_from(&mut self, source: cu::CUdeviceptr) -> Result<f64> {
        // SAFETY: the call fills in its first argument.
        let own = unsafe { output!(cu::cuMemAlloc_v2(PEER_PROBE_BYTES)) }?;
        let stream = self.stream(Stream::Upload);
        let mut timed = || {
            let start = Instant::now();
            // SAFETY: both allocations are of this size, and outlast the copy.
            unsafe {
                call!(cu::cuMemcpyAsync(
                    own,
                    source,
                    PEER_PROBE_BYTES,
                    stream.raw()
                ))
            }?;
            stream
                .drain()
                .map(|()| PEER_PROBE_BYTES as f64 / start.elapsed().as_secs_f64())
        };
        // The best of several, since the other devices are starting at the same time.
        let rate = (0..5).try_fold(0.0, |best: f64, _| timed().map(|rate| rate.max(best)));
        // SAFETY: the stream is idle.
        unsafe { call!(cu::cuMemFree_v2(own)) }.and(rate)
    }
}

impl Device for Cuda {
    fn is_intact(&mut self) -> bool {
        self.pinned
            .is_none_or(|(address, identity)| memory::identity(address) == identity)
    }

    fn require(&mut self, feature: Feature, precision: Precision) -> Result<()> {
        let compute = self.stream(Stream::Compute).raw();
        let solver = self
            .solver
            .get_or_insert_with(|| Solver::new(compute))
            .as_ref()
            .map_err(Error::clone)?;
        if solver.has(feature, precision) {
            Ok(())
        } else {
            Err(Error::Unsupported)
        }
    }

    fn emulate_doubles(&mut self, wanted: bool) -> Result<()> {
        self.emulates = wanted;
        if !wanted {
            return Ok(());
        }
        let start = || Emulation::new(&self.blas, self.capability);
        match self.emulation.get_or_insert_with(start) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::Unsupported),
        }
    }

    fn emulation_bytes(&self, precision: Precision, side: usize, depth: usize) -> usize {
        emulation::workspace_bytes(precision, side, depth)
    }

    fn trim(&mut self) {
        self.workspace.release();
    }

    fn room(&mut self) -> Result<usize> {
        self.workspace.memory.room()
    }

    fn allocate(&mut self, bytes: usize) -> Result<DeviceBuffer> {
        self.workspace.memory.allocate(bytes)
    }

    fn free(&mut self, buffer: DeviceBuffer) {
        self.workspace.memory.free(buffer);
    }

    fn allocate_pinned(&mut self, bytes: usize) -> Result<Raw> {
        // SAFETY: the call fills in its first argument.
        let address = unsafe { output!(cu::cuMemHostAlloc(bytes, 0)) }? as usize;
        self.pinned = Some((address, memory::identity(address)));
        Ok(Raw(address as *mut u8))
    }

    fn register(&mut self, pages: Range<usize>, writable: bool) -> Result<usize> {
        memory::register(pages, writable)
    }

    fn unregister(&mut self, start: usize) {
        memory::unregister(start);
    }

    fn connect(&mut self, peer: usize) -> Result<f64> {
        if peer != self.ordinal && !can_access_peer(self.ordinal, peer)? {
            return Err(Error::Unsupported);
        }
        if peer != self.ordinal {
            let context = context::retain(peer)?;
            // SAFETY: both contexts are retained.
            let enabled = unsafe { status_of!(cu::cuCtxEnablePeerAccess(context, 0)) }?;
            if !enabled.is(cu::CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) {
                enabled.check("cuCtxEnablePeerAccess")?;
            }
        }
        self.read_rate(peer)
    }

    fn disconnect(&mut self, peer: usize) -> Result<()> {
        let context = context::retain(peer)?;
        // SAFETY: both contexts are retained. An error says that there was no access.
        unsafe { status_of!(cu::cuCtxDisablePeerAccess(context)) }.map(drop)
    }

    fn read_rate(&mut self, peer: usize) -> Result<f64> {
        let context = context::retain(peer)?;
        // SAFETY: both contexts are retained, and the probe is freed after the copies.
        unsafe {
            call!(cu::cuCtxSetCurrent(context))?;
            let probe = output!(cu::cuMemAlloc_v2(PEER_PROBE_BYTES));
            call!(cu::cuCtxSetCurrent(self.context))?;
            probe.and_then(|probe| {
                let rate = self.rate_from(probe);
                call!(cu::cuMemFree_v2(probe)).and(rate)
            })
        }
    }

    fn await_program(&mut self) -> Result<()> {
        // SAFETY: this thread has a context.
        unsafe { call!(cu::cuCtxSynchronize()) }
    }

    unsafe fn upload(&mut self, from: Matrix<Raw>, to: Matrix<Gpu>) -> Result<()> {
        // SAFETY: both matrices outlast the copy, and the source is pinned.
        unsafe {
            copy::queue(
                self.stream(Stream::Upload).raw(),
                from,
                to,
                (CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE),
            )
        }
    }

    unsafe fn download(
        &mut self,
        stream: Stream,
        from: Matrix<Gpu>,
        to: Matrix<Raw>,
    ) -> Result<()> {
        // SAFETY: both matrices outlast the copy, and the destination is pinned.
        unsafe {
            copy::queue(
                self.stream(stream).raw(),
                from,
                to,
                (CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST),
            )
        }
    }

    unsafe fn copy(&mut self, stream: Stream, from: Matrix<Gpu>, to: Matrix<Gpu>) -> Result<()> {
        // SAFETY: both matrices outlast the copy, and the driver knows where each lies.
        unsafe {
            copy::queue(
                self.stream(stream).raw(),
                from,
                to,
                (CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED),
            )
        }
    }

    /// Every kernel comes by here, and so does every part of one, so none misses the table of
    /// defects.
    unsafe fn launch(&mut self, kernel: &Kernel) -> Result<()> {
        // SAFETY: the kernel is consistent, and its matrices outlast it.
        unsafe {
            match (kernel, self.platform().remedy(kernel)) {
                (Kernel::Batched(kernel), Some(Remedy::Parts(most))) => {
                    self.launch_in_parts(kernel, most)
                }
                (
                    Kernel::Batched(kernel),
                    remedy @ (None | Some(Remedy::Unshare | Remedy::ZeroWorkspace)),
                ) => self.launch_batched(kernel, remedy),
                (_, Some(_)) => Err(Error::Unsupported),
                (Kernel::Factor(factor), None) => {
                    let emulates = self.emulates && self.platform().lets_solver_emulate(factor);
                    let Some(Ok(solver)) = &self.solver else {
                        return Err(Error::Unsupported);
                    };
                    let mut launch =
                        || factor::launch(solver, factor, &self.blas, &mut self.workspace);
                    if emulates {
                        solver.emulating(launch)
                    } else {
                        launch()
                    }
                }
                (_, None) => match self.emulation().and_then(|own| own.substitute(kernel)) {
                    Some(launched) => launched,
                    None => self.blas.launch(kernel, &mut self.workspace),
                },
            }
        }
    }

    unsafe fn launch_emulated(&mut self, gemm: &Kernel, memory: &EmulationMemory) -> Result<()> {
        let platform = Platform {
            emulates: true,
            ..self.platform()
        };
        match (&self.emulation, platform.remedy(gemm)) {
            // SAFETY: the caller vouches for the kernel and the memory.
            (Some(Ok(emulation)), None) => unsafe {
                emulation.multiply(gemm, memory, &mut self.workspace)
            },
            _ => Err(Error::Unsupported),
        }
    }

    unsafe fn launch_panel(&mut self, factor: &Factor) -> Result<()> {
        let remedy = self.platform().remedy(&Kernel::Factor(*factor));
        let panel = self.stream(Stream::Panel).raw();
        let (Some(Ok(solver)), None) = (&mut self.solver, remedy) else {
            return Err(Error::Unsupported);
        };
        // SAFETY: the caller vouches for the kernel, and that no other uses the workspace.
        solver.on_stream(panel, |solver| unsafe {
            match *factor {
                Factor::Getrf { a, pivots } => solver.getrf(a, pivots, &mut self.workspace),
                _ => factor::launch(solver, factor, &self.blas, &mut self.workspace),
            }
        })
    }

    fn mark(&mut self, stream: Stream) -> Result<Mark> {
        Ok(Mark {
            stream,
            position: self.stream(stream).mark()?,
        })
    }

    fn reached(&mut self, mark: Mark) -> Result<bool> {
        self.stream(mark.stream).reached(mark.position)
    }

    fn order_after(&mut self, stream: Stream, mark: Mark) -> Result<()> {
        self.streams[stream as usize].wait_for(&self.streams[mark.stream as usize], mark.position)
    }

    fn drain(&mut self) -> Result<()> {
        self.streams.iter_mut().try_for_each(CudaStream::drain)
    }
}
