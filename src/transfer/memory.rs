//! The memory that a call works in: the device's, the host's, and the caller's own.

use super::arena::{ALIGNMENT, HostPages};
use super::crew::Chore;
use super::pages::{self, HUGE_PAGE_BYTES};
use super::reach::Kind;
use super::region::{Region, leading_dimension};
use super::undo::Undo;
use super::{Pipeline, Screen};
use crate::cost::Strategy;
use crate::device::{Error, Result};
use crate::matrix::{Access, Gpu, Host, Matrix, Operand, ranges};
use crate::scalar::Precision;
use std::sync::Arc;

/// A device that cannot spare this much is as good as full.
const LEAST_REGION_BYTES: usize = 1 << 20;

/// The caller's memory for a result, ready to be written.
pub struct Target {
    pub host: Matrix<Host>,
    pub(super) undo: Option<Arc<Undo>>,
}

impl Pipeline<'_> {
    /// Device memory with no particular contents, valid for this call.
    pub fn scratch(&mut self, precision: Precision, rows: usize, cols: usize) -> Result<Matrix<Gpu>> {
        let ld = leading_dimension(rows);
        let bytes = ld.checked_mul(cols).and_then(|n| n.checked_mul(precision.bytes())).ok_or(Error::OutOfMemory)?;
        let address = self.link.device_memory.take(bytes, &mut self.link.device)?;
        // SAFETY: the arena gives this memory to nobody else during the call.
        Ok(unsafe { Matrix::new(address, precision, rows, cols, ld) })
    }

    /// As much device memory as is `wanted`, or else as much as may be had. It takes the place of
    /// all that the call has had so far.
    pub fn reserve(&mut self, wanted: usize) -> Result<Region> {
        self.flush()?;
        let link = &mut *self.link;
        link.device_memory.reset();
        let mut bytes = wanted.max(1).next_multiple_of(ALIGNMENT);
        if !link.device_memory.has_room(bytes) {
            link.device_memory.release_unused(&mut link.device);
            if link.device.with(|device| device.room())? < bytes {
                link.device.with(|device| device.trim());
                bytes = bytes.min(link.device.with(|device| device.room())?);
            }
        }
        loop {
            bytes -= bytes % ALIGNMENT;
            match link.device_memory.take(bytes, &mut link.device) {
                // Another process got there first, or what is free is in pieces.
                Err(Error::OutOfMemory) if bytes > LEAST_REGION_BYTES => bytes /= 2,
                taken => return taken.map(|address| Region { address, bytes }),
            }
        }
    }

    /// Host memory with no particular contents, valid for this call.
    pub fn host_scratch(&mut self, precision: Precision, rows: usize, cols: usize) -> Result<Matrix<Host>> {
        let address = self.link.scratch_memory.take(rows * cols * precision.bytes(), &mut HostPages)?;
        // SAFETY: the arena gives this memory to nobody else during the call.
        Ok(unsafe { Matrix::new(address, precision, rows, cols, rows.max(1)) })
    }

    /// Gives back the host scratch memory before the call ends.
    ///
    /// # Safety
    /// Nothing is queued, and none of that memory is used again.
    pub unsafe fn release_host_scratch(&mut self) {
        self.link.scratch_memory.reset();
        self.link.scratch_memory.release_unused(&mut HostPages);
    }

    /// Has idle threads get `operand` ready to be written.
    pub fn target(&mut self, operand: Operand) -> Result<Target> {
        let undo = match operand.access {
            Access::Read => panic!("the operand is not to be written"),
            _ if self.reach.is_resident(operand.matrix) => None,
            Access::Write => {
                self.populate(operand.matrix);
                None
            }
            Access::Replace | Access::Update => Some(self.protect(operand.matrix)?),
        };
        Ok(Target { host: operand.matrix, undo })
    }

    fn populate(&self, host: Matrix<Host>) {
        let extent = host.extent();
        // Where the matrix is a small block of a larger array, most of these pages are not its own.
        let dense = extent.len() <= 2 * host.bytes();
        if dense && extent.len() >= HUGE_PAGE_BYTES && pages::is_fresh(extent.start + extent.len() / 2) {
            pages::prefer_huge(extent.clone());
            // One thread to a huge page, or two would each clear one and the loser's be thrown away.
            let huge_pages = ranges(extent.start & !(HUGE_PAGE_BYTES - 1)..extent.end, HUGE_PAGE_BYTES);
            self.link.crew.prepare(huge_pages.map(|page| Chore::Populate(page.start.max(extent.start)..page.end)));
        }
    }

    fn protect(&mut self, host: Matrix<Host>) -> Result<Arc<Undo>> {
        // SAFETY: an updated operand is writable.
        let undo = Arc::new(unsafe { Undo::new(host, &self.link.undo_memory) }?);
        self.job.keep(Arc::clone(&undo));
        let strips = ranges(0..host.cols(), undo.width());
        self.link.crew.prepare(strips.map(|cols| Chore::Save(Arc::clone(&undo), host.columns(cols))));
        Ok(undo)
    }

    /// `host` for a kernel to read where it lies, if the call's strategy and its alignment allow.
    pub fn in_place(&self, host: Matrix<Host>) -> Option<Matrix<Gpu>> {
        self.addressable(host, false)
    }

    /// Likewise a block of `target`, for a kernel to write. Its contents are saved first.
    pub fn in_place_for_writing(&self, host: Matrix<Host>, target: &Target) -> Option<Matrix<Gpu>> {
        self.addressable(host, true).inspect(|_| target.undo.iter().for_each(|undo| undo.save(host)))
    }

    fn addressable(&self, host: Matrix<Host>, writes: bool) -> Option<Matrix<Gpu>> {
        let (gpu, kind) = self.reach.find(host, writes)?;
        let allowed = matches!(self.job.route.strategy, Strategy::Mapped | Strategy::Direct) && kind != Kind::Resident;
        (allowed && gpu.address().is_multiple_of(host.precision().bytes())).then_some(gpu)
    }

    /// A number above the real and imaginary parts of all that is not NaN in `host`.
    pub fn bound(&self, host: Matrix<Host>) -> f64 {
        let gauge = self.gauge(host, Screen::IgnoringNan).inspect(|gauge| self.link.crew.measure(gauge, host));
        gauge
            .filter(|gauge| gauge.is_finite())
            .map_or(f64::INFINITY, |gauge| 2f64.powi(i32::from(gauge.exponent()) + 1))
    }

    /// Checks values that no copy thread moves.
    pub fn inspect(&self, host: Matrix<Host>, screen: Screen) -> Result<()> {
        self.gauge(host, screen).map_or(Ok(()), |gauge| {
            self.link.crew.measure(&gauge, host);
            gauge.verdict()
        })
    }
}
