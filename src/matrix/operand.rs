//! What a routine does with each of the caller's matrices.

use super::layout::{Host, Matrix, Memory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Written without being read, so a failed attempt spoils nothing.
    Write,
    /// Written without being read, over data that the routine reads as another operand.
    Replace,
    Update,
}

/// The pipeline moves these, and the cost model counts their shapes.
#[derive(Clone, Copy, Debug)]
pub struct Operand<M = Host> {
    pub matrix: Matrix<M>,
    pub access: Access,
}

impl<M: Memory> Operand<M> {
    pub fn new(matrix: Matrix<M>, access: Access) -> Self {
        Self { matrix, access }
    }

    pub fn shape(&self) -> Operand<()> {
        Operand::new(self.matrix.shape(), self.access)
    }

    pub fn is_read(&self) -> bool {
        matches!(self.access, Access::Read | Access::Update)
    }

    pub fn is_written(&self) -> bool {
        self.access != Access::Read
    }
}
