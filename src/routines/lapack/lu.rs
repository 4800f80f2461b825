//! getrf, getrs, gesv and getri.

use super::arguments::{Integers, Source};
use super::steps::{INTEGER, OnGpu, OnHost, read, sides, update};
use super::triangular::{check_diagonal, solve_effort};
use super::verify::{self, PROBES};
use super::{Driver, Heft};
use crate::cost::{Algorithm, Effort};
use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::{Checked, op};
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};

fn factor_effort(a: OnHost) -> Effort {
    let (long, short) = (sides(a).0 as f64, sides(a).1 as f64);
    Effort::of(Algorithm::Lu, short * short * (long - short / 3.0) / 2.0, short) + verify::effort()
}

/// A factorization on the device, with what it will be checked against.
struct Lu {
    factors: OnGpu,
    pivots: OnGpu,
    /// The same pivots, counted from 1.
    ipiv: Vec<i64>,
    largest_pivot: f64,
    x: OnGpu,
    ax: OnGpu,
}

impl Lu {
    /// Factors `a` in place.
    fn factor(pipeline: &mut Pipeline, a: OnGpu) -> Result<Self> {
        let (pivots, x) = (pipeline.scratch(INTEGER, sides(a).1, 1)?, pipeline.probes(a.precision(), a.cols())?);
        let ax = pipeline.product(Op::Plain, a, x)?;
        pipeline.factor(Factor::Getrf { a, pivots });
        let (largest_pivot, ipiv) = (pipeline.check_pivots(a)?, pipeline.fetch_integers(pivots)?);
        // A pivot out of range would make a later kernel leave its matrix.
        verify::passes((1..).zip(&ipiv).all(|(row, pivot)| (row..=a.rows() as i64).contains(pivot)))?;
        Ok(Self { factors: a, pivots, ipiv, largest_pivot, x, ax })
    }

    /// Checks that P A = L U, and returns the pivots. The downloads that are queued run meanwhile.
    fn verify(self, pipeline: &mut Pipeline) -> Result<Vec<i64>> {
        let (a, m, k) = (self.factors, self.factors.rows(), self.pivots.rows());
        let (ux, lux) = (pipeline.scratch(a.precision(), k, PROBES)?, pipeline.like(Op::Plain, self.ax)?);
        pipeline.multiply_upper(a, self.x, ux);
        let square = a.corner(k, k).with_part(Part::Lower);
        pipeline.launch(Kernel::multiply(Op::Plain, true, square, ux, lux.corner(k, PROBES)));
        pipeline.multiply(Op::Plain, a.block(&Block::new(k..m, 0..k)), ux, Scalar::ZERO, lux.cut(Side::Left, k..m));
        let (found, ax) = (pipeline.fetch_later(lux)?, pipeline.fetch(self.ax)?);
        let mut rows: Vec<usize> = (0..m).collect();
        self.ipiv.iter().enumerate().for_each(|(row, &pivot)| rows.swap(row, pivot as usize - 1));
        verify::agrees(found, |row, col| ax.get(rows[row], col), sides(a).0, self.largest_pivot).map(|()| self.ipiv)
    }
}

/// Uploads the caller's factorization.
fn load_factors(pipeline: &mut Pipeline, a: OnHost, ipiv: Integers) -> Result<(OnGpu, OnGpu)> {
    check_diagonal(a)?;
    let host = pipeline.host_scratch(INTEGER, a.rows(), 1)?;
    for (row, pivot) in ipiv.read().enumerate() {
        // A pivot out of range would make the kernel leave its matrix.
        let pivot = i32::try_from(pivot).ok().filter(|&pivot| (1..=a.rows()).contains(&(pivot as usize)));
        // SAFETY: the scratch column has room for this many 32-bit integers.
        unsafe { *(host.address_of(row, 0) as *mut i32) = pivot.ok_or(Error::Unsupported)? };
    }
    Ok((pipeline.load(a, Screen::WellScaled)?, pipeline.load(host, Screen::Anything)?))
}

pub struct Getrf {
    a: OnHost,
    ipiv: Integers,
}

impl Driver for Getrf {
    const SHAPE: &[&str] = &["m", "n"];
    const HEFT: Heft = Heft::Light(4);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { x.general().map(|a| Self { a, ipiv: x.integers(x.ipiv, sides(a).1) }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, target) = (pipeline.load(self.a, Screen::WellScaled)?, pipeline.target(update(self.a))?);
        let lu = Lu::factor(pipeline, a)?;
        pipeline.store(a, &target);
        lu.verify(pipeline).map(|pivots| self.ipiv.write(pivots))
    }
}

pub struct Getrs {
    op: Op,
    a: OnHost,
    ipiv: Integers,
    b: OnHost,
}

impl Driver for Getrs {
    const SHAPE: &[&str] = &["n", "nrhs"];
    const HEFT: Heft = Heft::Solve;

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (a, b) = (x.square()?, x.right_sides(x.n)?);
            Ok(Self { op: op(x.trans)?, a, ipiv: x.integers(x.ipiv, a.rows()), b })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), update(self.b)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.b, 2)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, pivots) = load_factors(pipeline, self.a, self.ipiv)?;
        let (b, target) = (pipeline.load(self.b, Screen::Finite)?, pipeline.target(update(self.b))?);
        pipeline.factor(Factor::Getrs { op: self.op, a, pivots, b });
        pipeline.store(b, &target);
        Ok(())
    }
}

pub struct Gesv {
    a: OnHost,
    ipiv: Integers,
    b: OnHost,
}

impl Driver for Gesv {
    const SHAPE: &[&str] = &["n", "nrhs"];
    const HEFT: Heft = Heft::Light(4);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (a, b) = (x.square()?, x.right_sides(x.n)?);
            Ok(Self { a, ipiv: x.integers(x.ipiv, a.rows()), b })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a), update(self.b)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.a) + solve_effort(self.b, 2)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, b) = (pipeline.load(self.a, Screen::WellScaled)?, pipeline.load(self.b, Screen::Finite)?);
        let (factors, solution) = (pipeline.target(update(self.a))?, pipeline.target(update(self.b))?);
        let lu = Lu::factor(pipeline, a)?;
        pipeline.factor(Factor::Getrs { op: Op::Plain, a, pivots: lu.pivots, b });
        pipeline.store(a, &factors);
        pipeline.store(b, &solution);
        lu.verify(pipeline).map(|pivots| self.ipiv.write(pivots))
    }
}

pub struct Getri {
    a: OnHost,
    ipiv: Integers,
}

impl Driver for Getri {
    const SHAPE: &[&str] = &["n"];
    const HEFT: Heft = Heft::Light(4);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { x.square().map(|a| Self { a, ipiv: x.integers(x.ipiv, a.rows()) }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.a, 2)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.a.rows())
    }

    /// Solves X A = I and not A X = I, because the left residual is the one that LAPACK's keeps small.
    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, pivots) = load_factors(pipeline, self.a, self.ipiv)?;
        let target = pipeline.target(update(self.a))?;
        let b = pipeline.identity(a.precision(), a.rows(), a.rows())?;
        pipeline.factor(Factor::Getrs { op: Op::Transpose, a, pivots, b });
        pipeline.copy(Op::Transpose, b, a);
        pipeline.store(a, &target);
        Ok(())
    }
}
