//! geqrf, orgqr and ormqr, with their complex twins.

use super::Driver;
use super::arguments::{Source, ensure, sizes};
use super::steps::{OnGpu, OnHost, read, replace, sides, update, write};
use super::verify::{self, PROBES};
use crate::cost::{Algorithm, Effort};
use crate::device::{Factor, Result};
use crate::matrix::{Block, Op, Operand, Side, ranges};
use crate::routines::arguments::{Checked, side};
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};

/// ormqr takes about as long to launch for this many reflectors as the link takes to fill half of the pinned slots.
const CHECK_PANEL: usize = 512;

/// Multiply-adds in the Householder QR of `a`.
pub fn terms(a: OnHost) -> f64 {
    let (long, short) = (sides(a).0 as f64, sides(a).1 as f64);
    short * short * (long - short / 3.0)
}

pub fn factor_effort(a: OnHost) -> Effort {
    Effort::of(Algorithm::Qr, terms(a), sides(a).1 as f64) + check_effort(sides(a).1)
}

/// For `count` reflectors of at most `length` elements, applied to `vectors` vectors.
fn reflect_effort(length: usize, count: usize, vectors: usize) -> Effort {
    let (length, count) = (length as f64, count as f64);
    Effort::of(Algorithm::ApplyQ, vectors as f64 * count * (2.0 * length - count), count)
}

/// The same by ormqr.
pub fn apply_effort(length: usize, count: usize, vectors: usize) -> Effort {
    reflect_effort(length, count, vectors).for_vectors(vectors as f64).delayed(one_by_one(count)).when(vectors > 0)
}

/// In seconds. cuSOLVER's ormqr takes up to 128 reflectors one at a time.
fn one_by_one(count: usize) -> f64 {
    if count <= 128 { count as f64 * 9e-6 } else { 0.0 }
}

/// For `count` reflectors. Past the first panel, the download hides the time of applying them.
fn check_effort(count: usize) -> Effort {
    verify::effort().delayed(one_by_one(count).max(count.min(CHECK_PANEL) as f64 * 0.6e-6))
}

/// A factorization on the device, with what it will be checked against.
#[derive(Clone, Copy)]
pub struct Qr {
    pub factors: OnGpu,
    pub tau: OnGpu,
    pub x: OnGpu,
    pub ax: OnGpu,
}

impl Qr {
    /// Factors `a` in place.
    pub fn factor(pipeline: &mut Pipeline, a: OnGpu) -> Result<Self> {
        let (tau, x) = (pipeline.scratch(a.precision(), sides(a).1, 1)?, pipeline.probes(a.precision(), a.cols())?);
        let ax = pipeline.product(Op::Plain, a, x)?;
        pipeline.factor(Factor::Geqrf { a, tau });
        Ok(Self { factors: a, tau, x, ax })
    }

    /// Checks that A = Q R, and that Q keeps the lengths of vectors. The downloads that are queued run meanwhile.
    pub fn verify(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, m, (long, k)) = (self.factors, self.factors.rows(), sides(self.factors));
        // R X, and beside it other probes with as many rows as Q.
        let start = |row, col: usize| col.checked_sub(PROBES).map_or(Scalar::ZERO, |col| verify::probe(row, col));
        let c = pipeline.load_values(a.precision(), m, 2 * PROBES, start)?;
        pipeline.multiply_upper(a, self.x, c.corner(k, PROBES));
        apply_in_panels(pipeline, a, self.tau, c)?;
        let (found, ax) = (pipeline.fetch_later(c)?, pipeline.fetch_later(self.ax)?);
        let largest_pivot = verify::largest(pipeline.fetch_diagonal(a)?);
        verify::agrees(found.columns(0..PROBES), |row, col| ax.get(row, col), long, largest_pivot)?;
        let square = |value: Scalar| (value * value.conjugate()).re;
        let gain = |col| (0..m).map(|row| square(found.get(row, col)) - square(start(row, col))).sum::<f64>();
        let allowed = verify::tolerance(a.precision(), long) * (m as f64).sqrt();
        verify::passes((PROBES..2 * PROBES).all(|col| gain(col).abs() <= allowed))
    }
}

/// `c = Q c`, in several kernels so that downloads can be queued between them. Each works on a copy of its reflectors,
/// since an ormqr may change them and put them back.
fn apply_in_panels(pipeline: &mut Pipeline, reflectors: OnGpu, tau: OnGpu, c: OnGpu) -> Result<()> {
    let (m, k) = (reflectors.rows(), tau.rows());
    let width = k.div_ceil(k.div_ceil(CHECK_PANEL));
    let panel = pipeline.scratch(c.precision(), m, width)?;
    for cols in ranges(0..k, width).rev() {
        let (a, c) = (panel.corner(m - cols.start, cols.len()), c.cut(Side::Left, cols.start..m));
        pipeline.copy(Op::Plain, reflectors.block(&Block::new(cols.start..m, cols.clone())), a);
        pipeline.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a, tau: tau.cut(Side::Left, cols), c });
    }
    Ok(())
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
        let qr = Qr::factor(pipeline, a)?;
        pipeline.store(a, &target);
        pipeline.store_in(qr.tau, self.tau)?;
        qr.verify(pipeline)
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
            + check_effort(self.tau.rows())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.q.cols())
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, k) = (pipeline.like(Op::Plain, self.q)?, self.tau.rows());
        let reflectors = pipeline.load(self.reflectors, Screen::Finite)?;
        let (tau, target) = (pipeline.load(self.tau, Screen::Finite)?, pipeline.target(replace(self.q))?);
        pipeline.copy(Op::Plain, reflectors, a.columns(0..k));
        pipeline.zero(a.columns(k..a.cols()));
        pipeline.factor(Factor::Orgqr { a, tau });
        pipeline.store(a, &target);
        // Q X must be what the reflectors make of X.
        let padded = |row, col| if row < a.cols() { verify::probe(row, col) } else { Scalar::ZERO };
        let x = pipeline.load_values(a.precision(), a.rows(), PROBES, padded)?;
        let found = pipeline.product(Op::Plain, a, x.corner(a.cols(), PROBES))?;
        apply_in_panels(pipeline, reflectors, tau, x)?;
        let (found, expected) = (pipeline.fetch_later(found)?, pipeline.fetch(x)?);
        verify::agrees(found, |row, col| expected.get(row, col), a.rows(), 1.0)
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
