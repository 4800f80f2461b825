//! What a call asks for, whichever side runs it.

use super::effort::{Effort, THIN};
use crate::matrix::{Access, Operand};
use crate::name::Name;

/// glibc gives an allocation of this size new pages every time, which the first write has to fault in.
const FRESH_BYTES: f64 = (32 << 20) as f64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub name: Name,
    /// The product of the dimensions.
    pub volume: u64,
    pub effort: Effort,
    pub needs_solver: bool,
    /// An input is far from square.
    pub is_thin: bool,
    /// Up and down together.
    pub bytes_moved: f64,
    /// Down alone.
    pub bytes_returned: f64,
    /// Each operand once.
    pub bytes_held: f64,
    /// Input that is overwritten, and so copied first.
    pub bytes_saved: f64,
    pub bytes_fresh: f64,
    /// From each operand's first element to its last, which is what gets page-locked.
    pub bytes_spanned: f64,
    /// Present if the call can be cut into tiles: the bytes that every device would need.
    pub bytes_shared: Option<f64>,
}

impl Work {
    pub fn new(name: Name, volume: u64, effort: Effort, operands: impl IntoIterator<Item = Operand>) -> Self {
        let mut work = Self { name, volume, effort, ..Self::default() };
        for operand in operands {
            let bytes = operand.matrix.stored_bytes();
            let (rows, cols) = (operand.matrix.rows(), operand.matrix.cols());
            work.is_thin |= operand.is_read() && rows.max(cols) as f64 > THIN * rows.min(cols) as f64;
            work.bytes_moved += bytes * (f64::from(operand.is_read()) + f64::from(operand.is_written()));
            work.bytes_returned += bytes * f64::from(operand.is_written());
            work.bytes_held += operand.matrix.bytes() as f64;
            work.bytes_spanned += operand.matrix.extent().len() as f64;
            match operand.access {
                Access::Replace | Access::Update => work.bytes_saved += bytes,
                Access::Write if bytes >= FRESH_BYTES => work.bytes_fresh += bytes,
                Access::Write | Access::Read => {}
            }
        }
        work
    }

    pub fn tiled(self, bytes_shared: f64) -> Self {
        Self { bytes_shared: Some(bytes_shared), ..self }
    }

    /// The short side of a call that has one far longer, by which its corrections are looked up instead.
    pub fn width(&self) -> Option<f64> {
        self.effort.width
    }

    /// One number for the arithmetic, by which corrections are looked up. A complex call has a real
    /// one's of the same shape, since libraries change their methods by shape.
    pub fn size(&self) -> f64 {
        (self.effort.cpu.serial + self.effort.cpu.parallel) * self.name.precision.real().flops_per_term()
    }
}
