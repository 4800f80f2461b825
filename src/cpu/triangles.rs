//! The CPU library's blocked routines for a stored triangle, which stand in for unblocked ones.

use super::fortran::Argument;
use super::fortran::{self, Argument::*, BLOCK, IntegerArray, cells, input, output, triangle};
use super::provider::Provider;
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, MatRef, Op, OwnedMatrix, Part, ranges};

/// The width of a strip. OpenBLAS's trsv has one thread, and its gemv has many. So with more
/// `threads`, it pays to leave less to trsv, and to wait for them more often.
fn solve_strip(threads: usize) -> usize {
    if threads >= 8 { 128 } else { 256 }
}

fn diagonal(unit: bool) -> Argument {
    Letter(if unit { b'U' } else { b'N' })
}

impl Provider {
    /// Calls potrf or potri on this `part` of `a`. It returns `None` unless `info` is zero.
    pub fn on_triangle(&self, family: &str, part: Part, a: &mut OwnedMatrix) -> Option<()> {
        let shape = a.shape();
        assert!(["potrf", "potri"].contains(&family) && shape.rows() == shape.cols());
        let routine = self.routine(shape.precision(), family)?;
        let n = Int(shape.rows());
        // SAFETY: both routines have this signature, and `a` is square.
        unsafe {
            fortran::lapack(
                routine,
                shape.precision(),
                &[triangle(part), n, output(a), n],
            )
        }
    }

    /// As [`Self::on_triangle`].
    pub fn trtri(&self, part: Part, unit: bool, a: &mut OwnedMatrix) -> Option<()> {
        let shape = a.shape();
        assert_eq!(shape.rows(), shape.cols());
        let n = Int(shape.rows());
        let arguments = [triangle(part), diagonal(unit), n, output(a), n];
        // SAFETY: this is trtri's signature, and `a` is square.
        unsafe {
            fortran::lapack(
                self.routine(shape.precision(), "trtri")?,
                shape.precision(),
                &arguments,
            )
        }
    }

    /// Likewise, and returns the pivots.
    pub fn sytrf(&self, part: Part, a: &mut OwnedMatrix) -> Option<Vec<i64>> {
        let order = a.shape().rows();
        let precision = a.shape().precision();
        assert_eq!(a.shape().cols(), order);
        let mut work = OwnedMatrix::zeros(precision, order, BLOCK)?;
        let mut pivots = IntegerArray::new(self.width, &vec![0; order]);
        let n = Int(order);
        let arguments = [
            triangle(part),
            n,
            output(a),
            n,
            pivots.argument(),
            output(&mut work),
            Int(order * BLOCK),
        ];
        // SAFETY: this is sytrf's signature, and each array has the size that it documents.
        unsafe { fortran::lapack(self.routine(precision, "sytrf")?, precision, &arguments) }?;
        Some(pivots.values())
    }

    pub fn potrs(&self, a: MatRef, b: &mut OwnedMatrix) -> Option<()> {
        // SAFETY: potrs takes one letter.
        unsafe { self.solve("potrs", &[triangle(a.part())], a, b) }
    }

    pub fn trtrs(&self, op: Op, unit: bool, a: MatRef, b: &mut OwnedMatrix) -> Option<()> {
        // SAFETY: trtrs takes these three.
        unsafe {
            self.solve(
                "trtrs",
                &[triangle(a.part()), op.into(), diagonal(unit)],
                a,
                b,
            )
        }
    }

    /// # Safety
    /// The routine takes these `letters`, and then n, nrhs, a, lda, b, ldb and info.
    unsafe fn solve(
        &self,
        family: &str,
        letters: &[Argument],
        a: MatRef,
        b: &mut OwnedMatrix,
    ) -> Option<()> {
        let precision = a.precision();
        let shape = b.shape();
        assert!([a.cols(), shape.rows()] == [a.rows(); 2] && shape.precision() == precision);
        let n = Int(a.rows());
        let arguments = [
            letters,
            &[n, Int(shape.cols()), input(a), Int(a.ld()), output(b), n],
        ]
        .concat();
        // SAFETY: the caller vouches for the signature, and the sizes were checked.
        unsafe { fortran::lapack(self.routine(precision, family)?, precision, &arguments) }
    }

    /// Factors the upper triangle of `a`, and returns the permutation counted from 1. It returns
    /// `None` unless every pivot exceeds the `tolerance`.
    pub fn pstrf(&self, a: &mut OwnedMatrix, tolerance: f64) -> Option<Vec<i64>> {
        let order = a.shape().rows();
        let precision = a.shape().precision();
        assert_eq!(a.shape().cols(), order);
        let mut work = OwnedMatrix::zeros(precision, order, 2)?;
        let mut pivots = IntegerArray::new(self.width, &vec![0; order]);
        let mut rank = [0];
        let arguments = [
            triangle(Part::Upper),
            Int(order),
            output(a),
            Int(order),
            pivots.argument(),
            cells(&mut rank),
            Number(Scalar::real(tolerance)),
            output(&mut work),
        ];
        // SAFETY: this is pstrf's signature, and each array has the size that it documents.
        unsafe { fortran::lapack(self.routine(precision, "pstrf")?, precision, &arguments) }?;
        Some(pivots.values())
    }

    /// `x = op(t)⁻¹ x` for one column, in strips.
    pub fn solve_vector(&self, op: Op, t: MatRef, x: &mut OwnedMatrix) -> Option<()> {
        let n = t.rows();
        let precision = t.precision();
        assert!(t.cols() == n && x.shape().precision() == precision);
        assert_eq!((x.shape().rows(), x.shape().cols()), (n, 1));
        let trsv = self.routine(precision, "trsv")?;
        let gemv = self.routine(precision, "gemv")?;
        let x = x.as_mut().raw();
        let from_row = |row| Array(x.address_of(row, 0));
        let strip = solve_strip(self.threads().unwrap_or(1));
        let mut strips = Vec::from_iter(ranges(0..n, strip));
        if (t.part() == Part::Upper) == (op == Op::Plain) {
            strips.reverse();
        }
        for cols in strips {
            let rows = if t.part() == Part::Upper {
                0..cols.start
            } else {
                cols.end..n
            };
            let block = input(t.block(&Block::new(cols.clone(), cols.clone())));
            let rest = input(t.block(&Block::new(rows.clone(), cols.clone())));
            let (from, to) = op.orient(cols.start, rows.start);
            let ld = Int(t.ld());
            let width = Int(cols.len());
            let solve = [
                triangle(t.part()),
                op.into(),
                Letter(b'N'),
                width,
                block,
                ld,
                from_row(cols.start),
                Int(1),
            ];
            let subtract = [
                op.into(),
                Int(rows.len()),
                width,
                Number(-Scalar::ONE),
                rest,
                ld,
                from_row(from),
                Int(1),
                Number(Scalar::ONE),
                from_row(to),
                Int(1),
            ];
            let (first, second) = op.orient((trsv, &solve[..]), (gemv, &subtract[..]));
            for (routine, arguments) in [first, second] {
                // SAFETY: these are the two signatures, on blocks of `t` and disjoint parts of `x`.
                unsafe { fortran::call(routine, precision, arguments) }?;
            }
        }
        Some(())
    }
}
