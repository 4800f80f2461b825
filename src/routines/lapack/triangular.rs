//! trtrs and trtri.

use super::arguments::{Source, wants};
use super::steps::{OnGpu, OnHost, degenerate_unless, read, update};
use super::{Driver, Heft};
use crate::cost::{Algorithm, Effort};
use crate::device::{Feature, Kernel, Result};
use crate::matrix::{Matrix, Op, Operand};
use crate::routines::arguments::{Checked, op};
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};

/// For `solves` triangular solves on the right-hand sides `b`.
pub fn solve_effort(b: OnHost, solves: usize) -> Effort {
    Effort::solve(b.rows() as f64, b.cols() as f64, solves as f64)
}

/// The CPU skips the zeros of an identity and does a third of a solve's work.
pub fn invert_effort(a: OnHost) -> Effort {
    let n = a.rows() as f64;
    solve_effort(a, 1).gpu_only() + Effort::of(Algorithm::Cholesky, n * n * n / 6.0, n).cpu_only()
}

pub fn check_diagonal(a: OnHost) -> Result<()> {
    degenerate_unless(a.diagonal().values().all(|value| value != Scalar::ZERO))
}

/// A triangular matrix, whose diagonal is neither read nor written if it is `unit`.
#[derive(Clone, Copy)]
pub struct Triangle {
    pub a: OnHost,
    pub unit: bool,
}

impl Triangle {
    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { a: unsafe { x.triangle() }?, unit: wants(x.diag, b'U')? })
    }

    /// The elements of `square` that this triangle stores.
    fn stored<Space: Copy>(&self, square: Matrix<Space>) -> Matrix<Space> {
        let triangle = square.with_part(self.a.part());
        if self.unit { triangle.strict() } else { triangle }
    }

    pub fn load(&self, pipeline: &mut Pipeline) -> Result<OnGpu> {
        if !self.unit {
            check_diagonal(self.a)?;
        }
        let gpu = pipeline.like(Op::Plain, self.a)?.with_part(self.a.part());
        let screen = if self.unit { Screen::Finite } else { Screen::WellScaled };
        pipeline.send(self.stored(self.a), self.stored(gpu), screen);
        Ok(gpu)
    }

    /// Returns the triangle on the device and its inverse, which has zeros on the other side.
    pub fn invert(&self, pipeline: &mut Pipeline) -> Result<(OnGpu, OnGpu)> {
        let a = self.load(pipeline)?;
        let b = pipeline.identity(a.precision(), a.rows(), a.rows())?;
        pipeline.launch(Kernel::solve(Op::Plain, self.unit, a, b));
        Ok((a, b))
    }
}

pub struct Trtrs {
    triangle: Triangle,
    op: Op,
    b: OnHost,
}

impl Driver for Trtrs {
    const NEEDS: Option<Feature> = None;
    const SHAPE: &[&str] = &["n", "nrhs"];
    const HEFT: Heft = Heft::Solve;

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self { triangle: Triangle::check(x)?, op: op(x.trans)?, b: x.right_sides(x.n)? }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.triangle.stored(self.triangle.a)), update(self.b)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.b, 1)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let a = self.triangle.load(pipeline)?;
        let (b, target) = (pipeline.load(self.b, Screen::Finite)?, pipeline.target(update(self.b))?);
        pipeline.launch(Kernel::solve(self.op, self.triangle.unit, a, b));
        pipeline.store(b, &target);
        Ok(())
    }
}

pub struct Trtri(Triangle);

impl Driver for Trtri {
    const NEEDS: Option<Feature> = None;
    const SHAPE: &[&str] = &["n"];
    const HEFT: Heft = Heft::Light(16);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { Triangle::check(x) }.map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.stored(self.0.a))]
    }

    fn effort(&self) -> Effort {
        invert_effort(self.0.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (_, inverse) = self.0.invert(pipeline)?;
        let target = pipeline.target(update(self.0.stored(self.0.a)))?;
        pipeline.store(self.0.stored(inverse), &target);
        Ok(())
    }
}
