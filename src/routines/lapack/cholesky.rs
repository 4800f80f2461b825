//! potrf, potrs, posv and potri.

use super::arguments::Source;
use super::definite::Definite;
use super::steps::{OnGpu, OnHost, read, update};
use super::triangular::{Triangle, invert_effort, solve_effort};
use super::{Driver, Heft, verify};
use crate::cost::{Algorithm, Effort};
use crate::device::{Feature, Kernel, Result};
use crate::matrix::{Op, Operand, Part};
use crate::routines::arguments::Checked;
use crate::transfer::{Pipeline, Screen};

pub fn factor_effort(a: OnHost) -> Effort {
    let n = a.rows() as f64;
    Effort::of(Algorithm::Cholesky, n * n * n / 6.0, n) + verify::effort()
}

/// Solves with L Lᴴ or Uᴴ U, whichever `a` stores.
pub fn solve(pipeline: &mut Pipeline, a: OnGpu, b: OnGpu) {
    let ops = if a.part() == Part::Lower { [Op::Plain, Op::Adjoint] } else { [Op::Adjoint, Op::Plain] };
    for op in ops {
        pipeline.launch(Kernel::solve(op, false, a, b));
    }
}

pub struct Potrf(OnHost);

impl Driver for Potrf {
    const SHAPE: &[&str] = &["n"];
    const HEFT: Heft = Heft::Light(16);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { x.triangle() }.map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.0)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        Definite::factor(pipeline, self.0)?.verify(pipeline)
    }
}

pub struct Potrs {
    a: OnHost,
    b: OnHost,
}

impl Driver for Potrs {
    const NEEDS: Option<Feature> = None;
    const SHAPE: &[&str] = &["n", "nrhs"];
    const HEFT: Heft = Heft::Solve;

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self { a: x.triangle()?, b: x.right_sides(x.n)? }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), update(self.b)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.b, 2)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let a = Triangle { a: self.a, unit: false }.load(pipeline)?;
        let (b, target) = (pipeline.load(self.b, Screen::Finite)?, pipeline.target(update(self.b))?);
        solve(pipeline, a, b);
        pipeline.store(b, &target);
        Ok(())
    }
}

pub struct Posv(Potrs);

impl Driver for Posv {
    const SHAPE: &[&str] = &["n", "nrhs"];
    const HEFT: Heft = Heft::Light(4);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise; the two take the same arguments.
        unsafe { Potrs::check(x) }.map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.a), update(self.0.b)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.0.a) + self.0.effort()
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let a = Definite::factor(pipeline, self.0.a)?;
        let (b, solution) = (pipeline.load(self.0.b, Screen::Finite)?, pipeline.target(update(self.0.b))?);
        solve(pipeline, a.lower, b);
        pipeline.store(b, &solution);
        a.verify(pipeline)
    }
}

pub struct Potri(OnHost);

impl Driver for Potri {
    const NEEDS: Option<Feature> = None;
    const SHAPE: &[&str] = &["n"];
    const HEFT: Heft = Heft::Light(8);

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { x.triangle() }.map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0)]
    }

    fn effort(&self) -> Effort {
        let (n, invert) = (self.0.rows() as f64, invert_effort(self.0));
        invert + invert.cpu_only() + Effort::product(n * n / 2.0, n).gpu_only()
    }

    /// L⁻ᴴ L⁻¹ or U⁻¹ U⁻ᴴ.
    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (c, inverse) = Triangle { a: self.0, unit: false }.invert(pipeline)?;
        let target = pipeline.target(update(self.0))?;
        let op = if c.part() == Part::Lower { Op::Adjoint } else { Op::Plain };
        pipeline.launch(Kernel::gram(op, inverse, c));
        pipeline.store(c, &target);
        Ok(())
    }
}
