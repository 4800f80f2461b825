//! gelsy for a tall matrix. With A = Q R, the CPU routine solves the small problem R X = Qᴴ B, and so finds the pivots
//! and the rank. For any other shape, it is the CPU routine's call of geqp3 that is offloaded.

use super::geqp3::is_tall;
use super::qr::{self, Qr};
use crate::caller::{Integers, Output, Outputs};
use crate::cost::{Algorithm, Effort, Reason};
use crate::cpu::Provider;
use crate::device::{Error, Factor, Result};
use crate::matrix::{Op, Operand, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnHost, Steps, read};
use crate::transfer::ValueCheck;

pub struct Gelsy {
    a: OnHost,
    b: OnHost,
    rcond: f64,
    jpvt: Integers,
    rank: Integers,
    cpu: Provider,
}

impl Driver for Gelsy {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        let (a, b) = (x.general()?, x.right_sides(x.m.max(x.n))?);
        let (jpvt, rank) = (x.integers(Array::Jpvt, a.cols()), x.integers(Array::Rank, 1));
        if is_tall(a) {
            Ok(Self { a, b, rcond: x.real(Array::Rcond), jpvt, rank, cpu: *x.cpu })
        } else {
            Err(Reason::Unsupported)
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), read(self.b)]
    }

    fn effort(&self) -> Effort {
        let (a, n) = (self.a, self.a.cols());
        let pivoted = |a| Effort::of(Algorithm::PivotedQr, qr::terms(a), n as f64);
        let reflections = qr::apply_effort(a.rows(), n, self.b.cols());
        pivoted(a).cpu_only() + qr::factor_effort(a).gpu_only() + reflections + pivoted(a.corner(n, n)).on_host()
    }

    fn enough_work(&self) -> Option<usize> {
        let (n, nrhs) = (self.a.cols(), self.b.cols());
        Some(if self.a.precision().is_complex() { n + (2 * n).max(n + nrhs) } else { (4 * n + 1).max(2 * n + nrhs) })
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (a, c) = (steps.load(self.a, ValueCheck::WellScaled)?, steps.load(self.b, ValueCheck::WellScaled)?);
        let (qr, n) = (Qr::factor(steps, a)?, a.cols());
        steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Adjoint, a, tau: qr.tau, c });
        qr.verify(steps)?;
        let r = steps.r_factor(a)?;
        let [mut r, mut x] = steps.fetch_all([r, c.corner(n, c.cols())])?;
        let (rank, pivots) =
            self.cpu.gelsy(&mut r, &mut x, &steps.integers(self.jpvt), self.rcond).ok_or(Error::Unsupported)?;
        Ok(vec![
            Output::Values(self.a.corner(n, n), r),
            Output::Values(self.b.corner(n, c.cols()), x),
            Output::Integers(self.jpvt, pivots),
            Output::Integers(self.rank, vec![rank]),
        ])
    }
}
