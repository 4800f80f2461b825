//! A GPU in software, for tests. Its memory starts as NaN, and its streams advance late and in a
//! seeded random order, so a missing copy or wait gives a wrong answer. Any step can be made to
//! fail.
#![allow(unsafe_code)]

mod emulation;
mod faults;
mod kernels;
mod machine;
mod memory;

pub use faults::{Fault, Faults};
pub use machine::{
    DEVICE_FILES, START_BYTES, TrialContext, board, can_access_peer, emulation_obstacle,
    integrated_profile, is_absent, is_device_memory, is_known_to_driver, load_blas, load_solver,
    open, program_has_cuda, program_may_start_gpu, program_uses_gpu, seems_present, shared_file,
    survey,
};
pub use memory::DEVICE_POINTER;

use super::{
    Attributes, Budget, Device, DeviceBuffer, EmulationMemory, Error, Factor, Feature, Kernel,
    Mark, Obstacle, Result, Stream,
};
use crate::matrix::scalar::Precision;
use crate::matrix::{Gpu, Matrix, Raw};
use memory::Memory;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// Bytes a second between two devices that have no peer access.
const RATE_THROUGH_HOST: f64 = 20e9;

enum Step {
    Upload(Matrix<Raw>, Matrix<Gpu>),
    Download(Matrix<Gpu>, Matrix<Raw>),
    Copy(Matrix<Gpu>, Matrix<Gpu>),
    Launch(Box<Kernel>),
    Emulate(Box<Kernel>, EmulationMemory),
    Wait(Mark),
}

#[derive(Default)]
struct Queue {
    steps: VecDeque<Step>,
    finished: u64,
}

pub struct Emulated {
    faults: Arc<Faults>,
    has_solver: bool,
    can_emulate: bool,
    can_register: bool,
    /// Zero without peer access.
    peer_rate: f64,
    connected: bool,
    budget: Budget,
    memory: Memory,
    pinned: Memory,
    queues: [Queue; 4],
    rng: fastrand::Rng,
}

impl Emulated {
    pub fn new(board: &Attributes, memory_limit: Option<usize>, faults: Arc<Faults>) -> Self {
        let mut memory = Memory::new(board.memory_bytes);
        memory.boundless = board.reads_pageable;
        Self {
            faults,
            has_solver: true,
            can_emulate: Obstacle::of_gpu(board.capability) != Some(Obstacle::OldGpu),
            can_register: board.can_register,
            peer_rate: 300e9,
            connected: false,
            budget: Budget::new(memory_limit, board.integrated),
            memory,
            pinned: Memory::new(256 << 20),
            queues: Default::default(),
            rng: fastrand::Rng::with_seed(0),
        }
    }

    fn push(&mut self, stream: Stream, step: Step) -> Result<()> {
        self.faults.step()?;
        self.queues[stream as usize].steps.push_back(step);
        Ok(())
    }

    fn is_reached(&self, mark: Mark) -> bool {
        self.queues[mark.stream as usize].finished >= mark.position
    }

    /// A lost device runs nothing more, and on a real one nothing is queued behind a kernel that
    /// breaks down.
    fn drop_work(&mut self) {
        for queue in &mut self.queues {
            queue.finished += queue.steps.drain(..).len() as u64;
        }
    }

    /// Runs the next step of a random stream, unless it has to wait.
    fn advance(&mut self) -> Result<()> {
        let index = self.rng.usize(..self.queues.len());
        match self.queues[index].steps.front() {
            _ if self.faults.is_hung() => return Ok(()),
            None => return Ok(()),
            Some(&Step::Wait(mark)) if !self.is_reached(mark) => return Ok(()),
            Some(_) => self.faults.step()?,
        }
        self.queues[index].finished += 1;
        match self.queues[index].steps.pop_front() {
            Some(Step::Upload(from, to)) => {
                memory::copy(from, self.pinned.checked(from), to, self.memory.checked(to))
            }
            Some(Step::Download(from, to)) => {
                memory::copy(from, self.memory.checked(from), to, self.pinned.checked(to))
            }
            Some(Step::Copy(from, to)) => {
                // A peer's allocations are its own to check.
                let source = if self.connected {
                    from.address() & !DEVICE_POINTER
                } else {
                    self.memory.checked(from)
                };
                memory::copy(from, source, to, self.memory.checked(to));
            }
            Some(Step::Launch(kernel)) => kernels::run(&kernel, &self.memory, &self.faults)
                .inspect_err(|_| self.drop_work())?,
            Some(Step::Emulate(gemm, memory)) => {
                emulation::run(&gemm, &memory, &self.memory, &self.faults)?
            }
            Some(Step::Wait(_)) | None => {}
        }
        Ok(())
    }
}

impl Device for Emulated {
    fn is_intact(&mut self) -> bool {
        true
    }

    fn require(&mut self, _: Feature, _: Precision) -> Result<()> {
        if self.has_solver {
            Ok(())
        } else {
            Err(Error::Unsupported)
        }
    }

    fn emulate_doubles(&mut self, wanted: bool) -> Result<()> {
        if wanted && !self.can_emulate {
            Err(Error::Unsupported)
        } else {
            Ok(())
        }
    }

    fn emulation_bytes(&self, precision: Precision, side: usize, depth: usize) -> usize {
        side * depth * precision.bytes()
    }

    fn trim(&mut self) {}

    fn room(&mut self) -> Result<usize> {
        self.faults
            .health()
            .map(|()| self.budget.room(self.memory.free_bytes()))
    }

    fn allocate(&mut self, bytes: usize) -> Result<DeviceBuffer> {
        self.faults.step()?;
        if bytes > self.room()? {
            return Err(Error::OutOfMemory);
        }
        let start = self.memory.allocate(bytes)?;
        self.budget.held += bytes;
        Ok(DeviceBuffer(start..start + bytes))
    }

    fn free(&mut self, buffer: DeviceBuffer) {
        self.memory.free(buffer.0.start);
        self.budget.held -= buffer.0.len();
    }

    fn allocate_pinned(&mut self, bytes: usize) -> Result<Raw> {
        self.faults.step()?;
        self.pinned
            .allocate(bytes)
            .map(|start| Raw(start as *mut u8))
    }

    fn register(&mut self, pages: Range<usize>, _: bool) -> Result<usize> {
        assert!(self.can_register, "this board cannot register memory");
        self.faults.step()?;
        let before = self.memory.registered.range(..pages.end).next_back();
        assert!(
            before.is_none_or(|(start, bytes)| start + bytes <= pages.start),
            "the pages are already registered"
        );
        self.memory.registered.insert(pages.start, pages.len());
        Ok(pages.start)
    }

    fn unregister(&mut self, start: usize) {
        self.memory
            .registered
            .remove(&start)
            .expect("registered pages");
    }

    fn connect(&mut self, _: usize) -> Result<f64> {
        self.connected = self.peer_rate > 0.0;
        if self.connected {
            Ok(self.peer_rate)
        } else {
            Err(Error::Unsupported)
        }
    }

    fn disconnect(&mut self, _: usize) -> Result<()> {
        self.connected = false;
        Ok(())
    }

    fn read_rate(&mut self, _: usize) -> Result<f64> {
        Ok(if self.connected {
            self.peer_rate
        } else {
            RATE_THROUGH_HOST
        })
    }

    fn await_program(&mut self) -> Result<()> {
        self.faults.step()
    }

    unsafe fn upload(&mut self, from: Matrix<Raw>, to: Matrix<Gpu>) -> Result<()> {
        self.push(Stream::Upload, Step::Upload(from, to))
    }

    unsafe fn download(
        &mut self,
        stream: Stream,
        from: Matrix<Gpu>,
        to: Matrix<Raw>,
    ) -> Result<()> {
        self.push(stream, Step::Download(from, to))
    }

    unsafe fn copy(&mut self, stream: Stream, from: Matrix<Gpu>, to: Matrix<Gpu>) -> Result<()> {
        self.push(stream, Step::Copy(from, to))
    }

    unsafe fn launch(&mut self, kernel: &Kernel) -> Result<()> {
        self.push(Stream::Compute, Step::Launch(Box::new(*kernel)))
    }

    unsafe fn launch_emulated(&mut self, gemm: &Kernel, memory: &EmulationMemory) -> Result<()> {
        self.push(
            Stream::Compute,
            Step::Emulate(Box::new(*gemm), memory.clone()),
        )
    }

    unsafe fn launch_panel(&mut self, factor: &Factor) -> Result<()> {
        self.push(
            Stream::Panel,
            Step::Launch(Box::new(Kernel::Factor(*factor))),
        )
    }

    fn mark(&mut self, stream: Stream) -> Result<Mark> {
        self.faults.step()?;
        let queue = &self.queues[stream as usize];
        Ok(Mark {
            stream,
            position: queue.finished + queue.steps.len() as u64,
        })
    }

    fn reached(&mut self, mark: Mark) -> Result<bool> {
        self.advance()?;
        Ok(self.is_reached(mark))
    }

    fn order_after(&mut self, stream: Stream, mark: Mark) -> Result<()> {
        self.push(stream, Step::Wait(mark))
    }

    fn drain(&mut self) -> Result<()> {
        self.faults.health().inspect_err(|_| self.drop_work())?;
        while self.queues.iter().any(|queue| !queue.steps.is_empty()) {
            self.advance().or_else(|error| {
                if error == Error::Degenerate {
                    Ok(())
                } else {
                    Err(error)
                }
            })?;
        }
        Ok(())
    }
}
