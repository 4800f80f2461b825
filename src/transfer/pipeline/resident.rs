//! The operands of a call that the device has a copy of, or is to keep.

use super::Pipeline;
use crate::address_space::page_bytes;
use crate::device::{self, Error, Kernel, Result};
use crate::matrix::{Access, Gpu, Host, MatRef, Matrix, Operand, OwnedMatrix, Raw};
use crate::output::warn;
use crate::residency::Reused;
use crate::transfer::cache::Cache;
use crate::transfer::magnitude::{MaxMagnitude, ValueCheck};
use std::sync::Arc;

/// The most that a call works in, as a multiple of its operands. An SVD comes closest.
const WORKSPACE_MULTIPLE: usize = 8;

/// An operand whose copy the call may read.
pub struct Resident {
    reused: Reused,
    /// The copy of the whole watched matrix.
    gpu: Matrix<Gpu>,
}

/// CUDA's DMA engines write the pages that the program has locked, and the kernel does not see that.
fn is_page_locked(host: Matrix<Raw>) -> bool {
    host.extent().step_by(page_bytes()).chain([host.extent().end - 1]).any(device::is_known_to_driver)
}

impl Pipeline<'_> {
    /// Makes room for the call, and makes the copies that are due.
    pub(super) fn open_resident(&mut self, operands: &[Operand]) -> Result<()> {
        let (job, resources) = (self.job, &mut *self.resources);
        let (cache, device, arena) = (&mut resources.cache, &mut resources.device, &mut resources.device_memory);
        cache.free_stale(device);
        let reused = if self.share == 0 { &job.reused[..] } else { &[] };
        let (held, missing): (Vec<_>, Vec<_>) = reused.iter().partition(|reused| cache.get(&reused.watch).is_some());
        let due: Vec<_> = missing.into_iter().filter(|reused| reused.is_to_be_kept).collect();
        let bytes = operands.iter().map(|operand| operand.matrix.bytes()).sum::<usize>();
        let own = bytes.saturating_sub(held.iter().chain(&due).map(|reused| reused.operand.bytes()).sum());
        let new = due.iter().map(|reused| Cache::footprint(reused.operand.shape())).sum::<usize>();
        // A driver that does not work on the copy itself takes a copy of that.
        let wanted = if new > 0 || !arena.has_room(own) { new + bytes + WORKSPACE_MULTIPLE * own } else { 0 };
        let mut has_room = false;
        if new > 0 || (!cache.is_empty() && (wanted > 0 || cache.is_room_due())) {
            if device.with(|device| device.room())? <= wanted {
                arena.release_unused(device);
            }
            has_room = cache.make_room(wanted, held.len(), device)? >= new + bytes;
        }
        for reused in held {
            if let Some(gpu) = self.resources.cache.get(&reused.watch) {
                self.traffic.resident += reused.operand.stored_bytes() as u64;
                job.checks_copies.then(|| self.compare(reused, gpu)).transpose()?;
                self.resident.push(Resident { reused: reused.clone(), gpu });
            }
        }
        due.iter().for_each(|reused| reused.watch.note_request());
        due.into_iter().filter(|reused| has_room && !is_page_locked(reused.operand)).try_for_each(|it| self.keep(it))
    }

    fn keep(&mut self, reused: &Reused) -> Result<()> {
        let gpu = self.resources.cache.allocate(&reused.watch, &mut self.resources.device)?;
        let largest = MaxMagnitude::new(ValueCheck::Noted, gpu.precision());
        self.queue_upload(reused.operand, gpu, largest.as_ref(), None);
        self.flush()?;
        reused.watch.note_copy(largest.map(|largest| largest.exponent()));
        self.resident.push(Resident { reused: reused.clone(), gpu });
        Ok(())
    }

    /// The copy of a part of an operand. What is known of its values goes to `largest`.
    pub(super) fn copy_on_device(&self, host: Matrix<Raw>, largest: Option<&Arc<MaxMagnitude>>) -> Option<Matrix<Gpu>> {
        let Resident { reused, gpu } = self.resident.iter().find(|it| it.reused.operand.block_of(host).is_some())?;
        let (block, exponent) = (reused.watch.matrix.block_of(host)?, reused.watch.exponent()?);
        if let Some(largest) = largest.filter(|largest| !largest.take_bound(exponent, reused.watch.matrix == host)) {
            // SAFETY: it is a part of an operand that the call only reads.
            self.resources.pool.measure(largest, unsafe { host.borrow() });
        }
        Some(gpu.block(&block))
    }

    /// The device's copy of a whole operand, for kernels to read where it lies, if there is one.
    pub fn resident(&self, host: Matrix<Host>, check: ValueCheck) -> Result<Option<Matrix<Gpu>>> {
        let largest = self.max_magnitude(host.precision(), check);
        let Some(gpu) = self.copy_on_device(self.job.arrays.locate(host, false), largest.as_ref()) else {
            return Ok(None);
        };
        largest.map_or(Ok(()), |largest| largest.verdict()).map(|()| Some(gpu.with_part(host.part())))
    }

    /// Ends the process if a copy that is about to be used differs from the program's matrix.
    fn compare(&mut self, Reused { operand, watch, .. }: &Reused, whole: Matrix<Gpu>) -> Result<()> {
        let gpu = whole.block(&watch.matrix.block_of(*operand).expect("a block of the watched matrix"));
        let copy = self.hold(OwnedMatrix::zeros(gpu.precision(), gpu.rows(), gpu.cols()).ok_or(Error::OutOfMemory)?);
        let (target, c) = (self.target(Operand::new(copy, Access::Write))?, self.scratch(gpu.precision(), 1, 1)?);
        // A download follows a kernel.
        self.launch(Kernel::Zero { c });
        self.receive(gpu, copy, &target, ValueCheck::Anything);
        let copy = self.release(copy)?;
        let bits = |matrix: MatRef, row, col| [matrix.get(row, col).re, matrix.get(row, col).im].map(f64::to_bits);
        // SAFETY: it is an operand that the call only reads.
        let (found, expected) = (copy.as_ref(), unsafe { operand.borrow() });
        let mut stored = (0..gpu.cols()).flat_map(|col| operand.stored_rows(col).map(move |row| (row, col)));
        if let Some((row, col)) = stored.find(|&(row, col)| bits(found, row, col) != bits(expected, row, col)) {
            warn(format_args!("the GPU's copy of a matrix is stale at row {row}, column {col}; set RESIDENCY to off"));
            std::process::abort();
        }
        Ok(())
    }
}
