//! gels, and gelsd for a matrix of full rank. Both work on the QR of A, or of Aᴴ if A is wide.

use super::arguments::{Integers, Source};
use super::qr::Qr;
use super::steps::{OnGpu, OnHost, degenerate_unless, deliver, noise, read, replace, sides, update, write};
use super::triangular::solve_effort;
use super::{Driver, qr, svd};
use crate::cost::Effort;
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::Checked;
use crate::transfer::{Pipeline, Screen};

/// `op(A) X = B`. B's array has as many rows as A's longer side.
struct System {
    op: Op,
    a: OnHost,
    b: OnHost,
}

impl System {
    unsafe fn check(x: &Source, op: Op) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { Ok(Self { op, a: x.general()?, b: x.right_sides(x.m.max(x.n))? }) }
    }

    fn right_sides(&self) -> OnHost {
        self.b.corner(self.op.orient(self.a.rows(), self.a.cols()).0, self.b.cols())
    }

    fn effort(&self) -> Effort {
        let ((long, short), nrhs) = (sides(self.a), self.b.cols());
        qr::factor_effort(self.a) + qr::apply_effort(long, short, nrhs) + solve_effort(self.b.corner(short, nrhs), 1)
    }

    /// Returns the tall matrix's factors, still to be verified, with the solution queued for B unless `vet` declines the factor.
    fn solve(&self, pipeline: &mut Pipeline, vet: impl FnOnce(&mut Pipeline, OnGpu) -> Result<()>) -> Result<Qr> {
        let ((long, short), given) = (sides(self.a), self.right_sides());
        let (loaded, c) = (pipeline.load(self.a, Screen::WellScaled)?, pipeline.like(Op::Plain, self.b)?);
        pipeline.send(given, c.corner(given.rows(), c.cols()), Screen::WellScaled);
        let target = pipeline.target(replace(self.b))?;
        let a = pipeline.under(svd::to_tall(self.a), loaded)?;
        let qr @ Qr { tau, .. } = Qr::factor(pipeline, a)?;
        vet(pipeline, a)?;
        let (r, top) = (a.corner(short, short).with_part(Part::Upper), c.corner(short, c.cols()));
        let apply_q = |op| Kernel::Factor(Factor::Ormqr { side: Side::Left, op, a, tau, c });
        if self.op == svd::to_tall(self.a) {
            // Least squares. The rows below the solution keep the residual's norm.
            pipeline.launch(apply_q(Op::Adjoint));
            pipeline.launch(Kernel::solve(Op::Plain, false, r, top));
        } else {
            // Least norm.
            pipeline.launch(Kernel::solve(Op::Adjoint, false, r, top));
            pipeline.zero(c.block(&Block::new(short..long, 0..c.cols())));
            pipeline.launch(apply_q(Op::Plain));
        }
        pipeline.store(c, &target);
        Ok(qr)
    }
}

pub struct Gels(System);

impl Driver for Gels {
    const SHAPE: &[&str] = &["m", "n", "nrhs"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { System::check(x, x.unitary_op()?) }.map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.a), read(self.0.right_sides()), replace(self.0.b)]
    }

    fn effort(&self) -> Effort {
        self.0.effort()
    }

    fn enough_work(&self) -> Option<usize> {
        let short = sides(self.0.a).1;
        Some(short + short.max(self.0.b.cols()))
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let target = pipeline.target(update(self.0.a))?;
        let tall = self.0.solve(pipeline, |pipeline, factored| pipeline.check_pivots(factored).map(drop))?;
        // The adjoint of Aᴴ's stored QR is A's LQ as gelqf stores it.
        let factors = pipeline.under(svd::to_tall(self.0.a), tall.factors)?;
        pipeline.store(factors, &target);
        tall.verify(pipeline)
    }
}

pub struct Gelsd {
    system: System,
    s: OnHost,
    rcond: f64,
    rank: Integers,
}

impl Gelsd {
    /// Stores the singular values, and declines unless the least is clearly above the cut-off.
    fn vet(&self, pipeline: &mut Pipeline, factored: OnGpu) -> Result<()> {
        let r = pipeline.r_factor(factored)?;
        let values = svd::singular_values(pipeline, r)?;
        deliver(&values, self.s);
        let cutoff = self.rcond.max(0.0) + noise(r.precision(), r.rows());
        degenerate_unless(!self.rcond.is_nan() && values[values.len() - 1] > cutoff * values[0])
    }
}

impl Driver for Gelsd {
    const SHAPE: &[&str] = &["m", "n", "nrhs"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let system = System::check(x, Op::Plain)?;
            Ok(Self { s: x.reals(x.s, sides(system.a).1), system, rcond: x.real(x.rcond), rank: x.integers(x.rank, 1) })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.system.a), read(self.system.right_sides()), replace(self.system.b), write(self.s)]
    }

    fn effort(&self) -> Effort {
        self.system.effort() + svd::square_effort(self.s.rows(), false)
    }

    /// The documented bound depends on `ilaenv`, so only the query's answer counts.
    fn enough_work(&self) -> Option<usize> {
        Some(usize::MAX)
    }

    fn destroyed(&self) -> Option<OnHost> {
        Some(self.system.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        self.system
            .solve(pipeline, |pipeline, factored| self.vet(pipeline, factored))?
            .verify(pipeline)
            .map(|()| self.rank.write([self.s.rows() as i64]))
    }
}
