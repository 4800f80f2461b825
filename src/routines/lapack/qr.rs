//! geqrf, orgqr and ormqr, with their complex twins.

use super::Driver;
use super::arguments::{Source, ensure, sizes};
use super::steps::{OnGpu, OnHost, read, replace, sides, update, write};
use crate::cost::{Algorithm, Effort};
use crate::device::{Factor, Result};
use crate::matrix::{Op, Operand, Side};
use crate::routines::arguments::{Checked, side};
use crate::transfer::{Pipeline, Screen};

/// Multiply-adds in the Householder QR of `a`.
pub fn terms(a: OnHost) -> f64 {
    let (long, short) = (sides(a).0 as f64, sides(a).1 as f64);
    short * short * (long - short / 3.0)
}

pub fn factor_effort(a: OnHost) -> Effort {
    Effort::of_tall(Algorithm::Qr, terms(a), a.rows() as f64, sides(a).1 as f64)
}

/// For `count` reflectors of at most `length` elements, applied to `vectors` vectors.
fn reflect_effort(length: usize, count: usize, vectors: usize) -> Effort {
    let (length, count) = (length as f64, count as f64);
    Effort::of_tall(Algorithm::ApplyQ, vectors as f64 * count * (2.0 * length - count), length, count)
}

/// The same by ormqr, which in cuSOLVER takes up to 128 reflectors one at a time.
pub fn apply_effort(length: usize, count: usize, vectors: usize) -> Effort {
    let one_by_one = if count <= 128 { count as f64 * 9e-6 } else { 0.0 };
    reflect_effort(length, count, vectors).for_vectors(vectors as f64).delayed(one_by_one).when(vectors > 0)
}

/// Factors `a` in place, and returns tau.
pub fn factor(pipeline: &mut Pipeline, a: OnGpu) -> Result<OnGpu> {
    let tau = pipeline.scratch(a.precision(), sides(a).1, 1)?;
    pipeline.factor(Factor::Geqrf { a, tau });
    Ok(tau)
}

pub struct Geqrf {
    pub(super) a: OnHost,
    pub(super) tau: OnHost,
}

impl Driver for Geqrf {
    const SHAPE: &[&str] = &["m", "n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { x.general().map(|a| Self { a, tau: x.vector(x.tau, sides(a).1) }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a), write(self.tau)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.a)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.a.cols())
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, target) = (pipeline.load(self.a, Screen::WellScaled)?, pipeline.target(update(self.a))?);
        let tau = factor(pipeline, a)?;
        pipeline.store(a, &target);
        pipeline.store_in(tau, self.tau)
    }
}

pub struct Orgqr {
    q: OnHost,
    reflectors: OnHost,
    tau: OnHost,
}

impl Driver for Orgqr {
    const SHAPE: &[&str] = &["m", "n", "k"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        let [m, n, k] = sizes([x.m, x.n, x.k])?;
        ensure(m >= n && n >= k)?;
        // SAFETY: the caller's promise.
        unsafe { x.general().map(|q| Self { q, reflectors: q.columns(0..k), tau: x.vector(x.tau, k) }) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.reflectors), read(self.tau), replace(self.q)]
    }

    fn effort(&self) -> Effort {
        // A reflector meets only the columns from its own on.
        reflect_effort(self.q.rows(), self.tau.rows(), self.q.cols() - self.tau.rows() / 2)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.q.cols())
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, k) = (pipeline.like(Op::Plain, self.q)?, self.tau.rows());
        pipeline.send(self.reflectors, a.columns(0..k), Screen::Finite);
        let (tau, target) = (pipeline.load(self.tau, Screen::Finite)?, pipeline.target(replace(self.q))?);
        pipeline.zero(a.columns(k..a.cols()));
        pipeline.factor(Factor::Orgqr { a, tau });
        pipeline.store(a, &target);
        Ok(())
    }
}

pub struct Ormqr {
    side: Side,
    op: Op,
    reflectors: OnHost,
    tau: OnHost,
    c: OnHost,
}

impl Ormqr {
    /// How many vectors Q is applied to.
    fn vectors(&self) -> usize {
        if self.side == Side::Left { self.c.cols() } else { self.c.rows() }
    }
}

impl Driver for Ormqr {
    const SHAPE: &[&str] = &["m", "n", "k"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        let [m, n, k] = sizes([x.m, x.n, x.k])?;
        let side = side(x.side)?;
        let order = side.first(m, n).0;
        ensure(k <= order)?;
        // SAFETY: the caller's promise.
        unsafe {
            let (reflectors, c) = (x.matrix(x.a, (order, k), x.lda)?, x.matrix(x.c, (m, n), x.ldc)?);
            Ok(Self { side, op: x.unitary_op()?, reflectors, tau: x.vector(x.tau, k), c })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.reflectors), read(self.tau), update(self.c)]
    }

    fn effort(&self) -> Effort {
        apply_effort(self.reflectors.rows(), self.tau.rows(), self.vectors())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.vectors())
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, tau) = (pipeline.load(self.reflectors, Screen::Finite)?, pipeline.load(self.tau, Screen::Finite)?);
        let (c, target) = (pipeline.load(self.c, Screen::Finite)?, pipeline.target(update(self.c))?);
        pipeline.factor(Factor::Ormqr { side: self.side, op: self.op, a, tau, c });
        pipeline.store(c, &target);
        Ok(())
    }
}
