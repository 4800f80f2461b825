//! What a call asks for, whichever side runs it.

use super::effort::{Effort, THIN};
use crate::matrix::{Access, Operand};
use crate::name::Name;
use serde::{Deserialize, Serialize};

/// glibc gives an allocation of this size new pages every time, which the first write has to fault in.
const FRESH_BYTES: f64 = (32 << 20) as f64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    #[default]
    Square,
    /// A tall matrix to factor, or a product whose sums are far longer than the sides of its squarish result.
    Thin,
    /// Any other call with an input far from square, such as a product of short sums or a solve for a few vectors.
    Flat,
    /// A solve or a reflection of one vector, for which libraries have ways of their own.
    Vector,
}

impl Shape {
    /// Whether the CPU's time is mostly that of passing over the operands.
    pub fn is_streaming(self) -> bool {
        matches!(self, Self::Flat | Self::Vector)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub name: Name,
    /// The product of the dimensions.
    pub volume: u64,
    pub effort: Effort,
    pub needs_solver: bool,
    /// An input matrix is far from square.
    is_oblong: bool,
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
            work.is_oblong |=
                operand.is_read() && rows.min(cols) > 1 && rows.max(cols) as f64 > THIN * rows.min(cols) as f64;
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

    pub fn shape(&self) -> Shape {
        match self.effort.width {
            Some(_) => Shape::Thin,
            None if self.effort.is_for_one_vector => Shape::Vector,
            None if self.is_oblong => Shape::Flat,
            None => Shape::Square,
        }
    }

    /// Where the call lies among others of a `shape`. A complex call has the place of a real one, since libraries
    /// change their methods by the dimensions.
    pub fn size(&self, shape: Shape) -> f64 {
        let (precision, cpu) = (self.name.precision, self.effort.cpu);
        match (shape, self.effort.width) {
            (Shape::Thin, Some(width)) => width,
            _ if shape.is_streaming() => self.bytes_held / precision.bytes() as f64,
            _ => (cpu.serial + cpu.parallel) * precision.real().flops_per_term(),
        }
    }
}
