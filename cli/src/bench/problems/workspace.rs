//! The work arrays and `info` of a LAPACK call.

use offblas_core::cpu::fortran::Argument::{self, Array, Int};
use offblas_core::scalar::Precision;

pub struct Workspace {
    cells: Vec<u128>,
    /// lwork, lrwork and liwork, each with a stretch of `cells`.
    lengths: [usize; 3],
    is_complex: bool,
    info: i32,
}

/// Each array with its length. A real routine has no `rwork`.
pub struct Arrays {
    pub work: [Argument; 2],
    pub rwork: Option<[Argument; 2]>,
    pub iwork: [Argument; 2],
    pub info: [Argument; 1],
}

impl Arrays {
    pub fn rwork_sized(&self) -> &[Argument] {
        self.rwork.as_ref().map_or(&[], |rwork| rwork)
    }

    pub fn rwork_alone(&self) -> &[Argument] {
        self.rwork.as_ref().map_or(&[], |rwork| &rwork[..1])
    }
}

impl Workspace {
    /// More than any query asks for, with `square` elements for the routines that need a multiple of n².
    pub fn new(precision: Precision, rows: usize, cols: usize, square: usize) -> Option<Self> {
        let lengths = [300, 300, 50].map(|each| each * cols + rows + 10_000);
        let lengths = [lengths[0] + square, lengths[1] + square, lengths[2]];
        i32::try_from(lengths[0]).ok()?;
        Some(Self { cells: vec![0; lengths.iter().sum()], lengths, is_complex: precision.is_complex(), info: 0 })
    }

    pub fn arrays(&mut self) -> Arrays {
        let [lwork, lrwork, liwork] = self.lengths;
        let [work, rwork, iwork] = [(0, lwork), (lwork, lrwork), (lwork + lrwork, liwork)]
            .map(|(at, length)| [Array(self.cells[at..].as_mut_ptr() as usize), Int(length)]);
        Arrays { work, rwork: self.is_complex.then_some(rwork), iwork, info: [Array(&raw mut self.info as usize)] }
    }

    /// The `error` of a call that reported success.
    pub fn unless_failed(&self, error: impl FnOnce() -> f64) -> f64 {
        if self.info == 0 { error() } else { f64::INFINITY }
    }
}
