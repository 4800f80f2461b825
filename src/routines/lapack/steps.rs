//! Steps that the drivers share: whole matrices to and from the device, and small rearrangements there.

use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::{Access, Gpu, Host, Matrix, Op, Operand, Part};
use crate::scalar::{Precision, Scalar};
use crate::transfer::{Pipeline, Screen, Target};
use std::cmp::Ordering;

pub type OnHost = Matrix<Host>;
pub type OnGpu = Matrix<Gpu>;

/// At least the block size of any LAPACK, for sizing its workspaces.
pub const BLOCK: usize = 64;

/// The view in which 32-bit integers travel.
pub const INTEGER: Precision = Precision::Single;

pub fn read(matrix: OnHost) -> Operand {
    Operand::new(matrix, Access::Read)
}

pub fn write(matrix: OnHost) -> Operand {
    Operand::new(matrix, Access::Write)
}

pub fn replace(matrix: OnHost) -> Operand {
    Operand::new(matrix, Access::Replace)
}

pub fn update(matrix: OnHost) -> Operand {
    Operand::new(matrix, Access::Update)
}

/// The longer and the shorter side.
pub fn sides<Space: Copy>(matrix: Matrix<Space>) -> (usize, usize) {
    (matrix.rows().max(matrix.cols()), matrix.rows().min(matrix.cols()))
}

/// The operation between the triangle that `a` stores and a lower one.
pub fn to_lower(a: OnHost) -> Op {
    if a.part() == Part::Upper { Op::Adjoint } else { Op::Plain }
}

pub fn descending(a: &f64, b: &f64) -> Ordering {
    b.total_cmp(a)
}

/// Fills the start of `output`, a vector that the routine only writes and the pipeline does not touch.
pub fn deliver(values: &[f64], output: OnHost) {
    // SAFETY: as just said.
    values.iter().enumerate().for_each(|(row, &value)| unsafe { output.set(row, 0, Scalar::real(value)) });
}

pub fn degenerate_unless(sound: bool) -> Result<()> {
    if sound { Ok(()) } else { Err(Error::Degenerate) }
}

/// What rounding can leave of a pivot that should be zero, after `steps` eliminations among numbers
/// of size 1. The CPU may find an exact zero there and report it, so such a matrix is left to it.
pub fn noise(precision: Precision, steps: usize) -> f64 {
    4.0 * precision.epsilon() * (steps as f64).sqrt()
}

impl Pipeline<'_> {
    /// Device memory in the shape of `op(matrix)`.
    pub(super) fn like<Space: Copy>(&mut self, op: Op, matrix: Matrix<Space>) -> Result<OnGpu> {
        let (rows, cols) = op.orient(matrix.rows(), matrix.cols());
        self.scratch(matrix.precision(), rows, cols)
    }

    pub(super) fn load(&mut self, host: OnHost, screen: Screen) -> Result<OnGpu> {
        let gpu = self.like(Op::Plain, host)?.with_part(host.part());
        self.send(host, gpu, screen);
        Ok(gpu)
    }

    /// A Hermitian matrix as [`Factor`] takes it.
    pub(super) fn load_hermitian(&mut self, host: OnHost) -> Result<OnGpu> {
        let gpu = self.like(Op::Plain, host)?;
        self.send_hermitian(host, gpu)?;
        Ok(self.under(to_lower(host), gpu)?.with_part(Part::Lower))
    }

    /// A Hermitian matrix's stored triangle, or a panel of it that starts on the diagonal.
    pub(super) fn send_hermitian(&mut self, host: OnHost, gpu: OnGpu) -> Result<()> {
        if host.precision().is_complex() {
            // LAPACK never reads the diagonal's imaginary parts, which may hold anything.
            let strict = (host.strict(), gpu.with_part(host.part()).strict());
            let reals =
                self.values_of(host.precision(), sides(host).1, 1, |at, _| Scalar::real(host.get(at, at).re))?;
            let diagonal = self.like(Op::Plain, reals)?;
            self.send_together(&[strict, (reals, diagonal)], Screen::WellScaled);
            self.copy(Op::Transpose, diagonal, gpu.diagonal());
        } else {
            self.send(host, gpu, Screen::WellScaled);
        }
        Ok(())
    }

    /// Queues `gpu` for the whole of `target`. A result that is not finite is left to the CPU.
    pub(super) fn store(&mut self, gpu: OnGpu, target: &Target) {
        self.receive(gpu, target.host.block(&gpu.whole()), target, Screen::Finite);
    }

    /// For a result that needs no preparation ahead of time.
    pub(super) fn store_in(&mut self, gpu: OnGpu, host: OnHost) -> Result<()> {
        let target = self.target(write(host))?;
        self.store(gpu, &target);
        Ok(())
    }

    /// A copy of `gpu`, which is complete after the next flush.
    pub(super) fn fetch_later(&mut self, gpu: OnGpu) -> Result<OnHost> {
        self.fetch_screened(gpu, Screen::Finite)
    }

    fn fetch_screened(&mut self, gpu: OnGpu, screen: Screen) -> Result<OnHost> {
        let host = self.host_scratch(gpu.precision(), gpu.rows(), gpu.cols())?;
        let target = self.target(write(host))?;
        self.receive(gpu, host, &target, screen);
        Ok(host)
    }

    /// Waits for a copy of `gpu`.
    pub(super) fn fetch(&mut self, gpu: OnGpu) -> Result<OnHost> {
        let host = self.fetch_later(gpu)?;
        self.flush().map(|()| host)
    }

    pub(super) fn fetch_integers(&mut self, gpu: OnGpu) -> Result<Vec<i64>> {
        let host = self.fetch_screened(gpu, Screen::Anything)?;
        self.flush()?;
        // SAFETY: the scratch column holds this many 32-bit integers.
        Ok((0..host.rows()).map(|row| unsafe { *(host.address_of(row, 0) as *const i32) }.into()).collect())
    }

    pub(super) fn fetch_diagonal(&mut self, gpu: OnGpu) -> Result<Vec<f64>> {
        let diagonal = self.copy_of(Op::Transpose, gpu.diagonal())?;
        Ok(self.fetch(diagonal)?.values().map(Scalar::abs).collect())
    }

    /// Waits for eigenvalues or singular values, and puts them in `order`. cuSOLVER can leave a
    /// cluster out of order by a rounding error, which makes no difference to whose vector is whose.
    pub(super) fn fetch_spectrum(&mut self, gpu: OnGpu, order: fn(&f64, &f64) -> Ordering) -> Result<Vec<f64>> {
        let given: Vec<f64> = self.fetch(gpu)?.values().map(|value| value.re).collect();
        let mut sorted = given.clone();
        sorted.sort_by(order);
        let slack = noise(gpu.precision(), given.len()) * given.iter().map(|value| value.abs()).fold(0.0, f64::max);
        degenerate_unless(given.iter().zip(&sorted).all(|(given, sorted)| (given - sorted).abs() <= slack))
            .map(|()| sorted)
    }

    /// Declines a triangular factor with a pivot that is zero to rounding error. Returns the size of the largest.
    pub(super) fn check_pivots(&mut self, factor: OnGpu) -> Result<f64> {
        let pivots = self.fetch_diagonal(factor)?;
        let largest = pivots.iter().copied().fold(0.0, f64::max);
        let floor = noise(factor.precision(), pivots.len()) * largest;
        degenerate_unless(pivots.iter().all(|&pivot| pivot > floor)).map(|()| largest)
    }

    pub(super) fn factor(&mut self, factor: Factor) {
        self.launch(Kernel::Factor(factor));
    }

    pub(super) fn copy(&mut self, op: Op, from: OnGpu, to: OnGpu) {
        self.launch(Kernel::Copy { op, from, to });
    }

    pub(super) fn copy_of(&mut self, op: Op, from: OnGpu) -> Result<OnGpu> {
        let to = self.like(op, from)?;
        self.copy(op, from, to);
        Ok(to)
    }

    /// `op(matrix)`, which is `matrix` itself where that will do.
    pub(super) fn under(&mut self, op: Op, matrix: OnGpu) -> Result<OnGpu> {
        if op == Op::Plain { Ok(matrix) } else { self.copy_of(op, matrix) }
    }

    pub(super) fn zero(&mut self, c: OnGpu) {
        if !c.whole().is_empty() {
            self.launch(Kernel::Zero { c });
        }
    }

    pub(super) fn identity(&mut self, precision: Precision, rows: usize, cols: usize) -> Result<OnGpu> {
        let identity = self.scratch(precision, rows, cols)?;
        let ones = self.load_values(precision, rows.min(cols), 1, |_, _| Scalar::ONE)?;
        self.zero(identity);
        self.copy(Op::Transpose, ones, identity.diagonal());
        Ok(identity)
    }

    /// The square upper triangle at the top of `factored`, with zeros below it.
    pub(super) fn r_factor(&mut self, factored: OnGpu) -> Result<OnGpu> {
        let order = sides(factored).1;
        let r = self.scratch(factored.precision(), order, order)?;
        self.zero(r);
        self.launch(Kernel::CopyTriangle { from: factored.corner(order, order).with_part(Part::Upper), to: r });
        Ok(r)
    }

    /// A small matrix on the device, given by the `value` at each row and column.
    pub(super) fn load_values(
        &mut self,
        precision: Precision,
        rows: usize,
        cols: usize,
        value: impl Fn(usize, usize) -> Scalar,
    ) -> Result<OnGpu> {
        self.start()?;
        let host = self.values_of(precision, rows, cols, value)?;
        self.load(host, Screen::Anything)
    }

    fn values_of(
        &mut self,
        precision: Precision,
        rows: usize,
        cols: usize,
        value: impl Fn(usize, usize) -> Scalar,
    ) -> Result<OnHost> {
        let host = self.host_scratch(precision, rows, cols)?;
        for col in 0..cols {
            // SAFETY: the scratch memory is new.
            (0..rows).for_each(|row| unsafe { host.set(row, col, value(row, col)) });
        }
        Ok(host)
    }
}

#[cfg(all(test, feature = "emulated"))]
mod tests {
    use super::*;
    use crate::cost::Route;
    use crate::device::emulated::{Emulated, board};
    use crate::transfer::{Job, Limits, Link};

    #[test]
    fn integers_with_the_bits_of_nan_are_fetched() {
        let (attributes, integers) = (board("h100"), [-1, i32::MAX, 7]);
        let mut link = Link::new(Box::new(Emulated::new(&attributes, None, Default::default())), &attributes).unwrap();
        let fetched = link.run(&Job::new(Route::default(), Limits::of(1)), 0, &[], |pipeline| {
            // SAFETY: the array outlives the call.
            let host = unsafe { Matrix::new(integers.as_ptr() as usize, INTEGER, 3, 1, 3) };
            let (gpu, other) = (pipeline.load(host, Screen::Anything)?, pipeline.like(Op::Plain, host)?);
            pipeline.zero(other);
            assert_eq!(pipeline.fetch_integers(gpu)?, integers.map(i64::from));
            Ok(())
        });
        fetched.unwrap();
    }
}
