//! gels, and gelsd for a matrix of full rank. Both work on the QR of A, or of Aᴴ if A is wide.

use super::qr::Qr;
use super::triangular::solve_effort;
use super::{qr, svd};
use crate::caller::{Integers, Output, Outputs};
use crate::cost::Effort;
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, degenerate_unless, noise, read, replace, sides, update, values_for, write,
};
use crate::transfer::ValueCheck;

/// `op(A) X = B`. B's array has as many rows as A's longer side.
struct System {
    op: Op,
    a: OnHost,
    b: OnHost,
}

impl System {
    fn check(x: &Source, op: Op) -> Checked<Self> {
        Ok(Self { op, a: x.general()?, b: x.right_sides(x.m.max(x.n))? })
    }

    fn right_sides(&self) -> OnHost {
        self.b.corner(self.op.orient(self.a.rows(), self.a.cols()).0, self.b.cols())
    }

    fn effort(&self) -> Effort {
        let ((long, short), nrhs) = (sides(self.a), self.b.cols());
        qr::factor_effort(self.a) + qr::apply_effort(long, short, nrhs) + solve_effort(self.b.corner(short, nrhs), 1)
    }

    /// Queues the solution for B, unless `check_rank` declines the factored matrix. Returns the tall matrix's factors,
    /// which are still to be verified, and what `check_rank` has found.
    fn solve<T>(&self, steps: &mut Steps, check_rank: impl FnOnce(&mut Steps, OnGpu) -> Result<T>) -> Result<(Qr, T)> {
        let ((long, short), given) = (sides(self.a), self.right_sides());
        let (loaded, c) = (steps.load(self.a, ValueCheck::WellScaled)?, steps.like(Op::Plain, self.b)?);
        steps.send(given, c.corner(given.rows(), c.cols()), ValueCheck::WellScaled);
        let target = steps.target(replace(self.b))?;
        let a = steps.under(svd::to_tall(self.a), loaded)?;
        let qr @ Qr { tau, .. } = Qr::factor(steps, a)?;
        let found = check_rank(steps, a)?;
        let (r, top) = (a.corner(short, short).with_part(Part::Upper), c.corner(short, c.cols()));
        let apply_q = |op| Kernel::Factor(Factor::Ormqr { side: Side::Left, op, a, tau, c });
        if self.op == svd::to_tall(self.a) {
            // Least squares. The rows below the solution keep the residual's norm.
            steps.launch(apply_q(Op::Adjoint));
            steps.launch(Kernel::solve(Op::Plain, false, r, top));
        } else {
            // Least norm.
            steps.launch(Kernel::solve(Op::Adjoint, false, r, top));
            steps.zero(c.block(&Block::new(short..long, 0..c.cols())));
            steps.launch(apply_q(Op::Plain));
        }
        steps.store(c, &target);
        Ok((qr, found))
    }
}

pub struct Gels(System);

impl Driver for Gels {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        System::check(x, x.unitary_op()?).map(Self)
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

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let target = steps.target(update(self.0.a))?;
        let (tall, _) = self.0.solve(steps, |steps, factored| steps.check_pivots(factored))?;
        // The adjoint of Aᴴ's stored QR is A's LQ as gelqf stores it.
        let factors = steps.under(svd::to_tall(self.0.a), tall.factors)?;
        steps.store(factors, &target);
        tall.verify(steps).map(|()| vec![])
    }
}

pub struct Gelsd {
    system: System,
    s: OnHost,
    rcond: f64,
    rank: Integers,
}

impl Gelsd {
    /// Returns the singular values, and declines unless the least is clearly above the cut-off.
    fn singular_values(&self, steps: &mut Steps, factored: OnGpu) -> Result<Vec<f64>> {
        let r = steps.r_factor(factored)?;
        let values = svd::singular_values(steps, r)?;
        let cutoff = self.rcond.max(0.0) + noise(r.precision(), r.rows());
        degenerate_unless(!self.rcond.is_nan() && values[values.len() - 1] > cutoff * values[0]).map(|()| values)
    }
}

impl Driver for Gelsd {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        let system = System::check(x, Op::Plain)?;
        Ok(Self {
            s: x.reals(Array::S, sides(system.a).1),
            system,
            rcond: x.real(Array::Rcond),
            rank: x.integers(Array::Rank, 1),
        })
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

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (tall, values) = self.system.solve(steps, |steps, factored| self.singular_values(steps, factored))?;
        tall.verify(steps)?;
        Ok(vec![values_for(self.s, &values)?, Output::Integers(self.rank, vec![values.len() as i64])])
    }
}
