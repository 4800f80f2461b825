//! geqp3 for a tall matrix. cuSOLVER has no pivoted QR, but A = Q₁ R₁ has R₁'s column norms at every step, so the CPU
//! routine factors the small R₁ P = Q₂ R. Then A P = (Q₁ Q₂) R, and a QR of Q₁ Q₂ gives the reflectors.
//!
//! R is the CPU's own, up to the signs of its rows. A second QR of A P would have other rounding errors, and where
//! those are all that is left of a column, a diagonal that does not fall.

use super::qr::{self, Geqrf, Qr};
use super::verify::{self, PROBES};
use crate::caller::{Integers, Output, Outputs};
use crate::cost::{Algorithm, Effort, Reason};
use crate::cpu::Provider;
use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::{Op, Operand, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnGpu, Steps, update};
use crate::scalar::Scalar;
use crate::transfer::ValueCheck;

pub struct Geqp3 {
    qr: Geqrf,
    jpvt: Integers,
    cpu: Provider,
}

/// The QR of a matrix with orthonormal columns has only signs on its diagonal. This puts `r` in the place of its
/// triangle, with those signs on its rows.
fn replace_triangle(steps: &mut Steps, factors: OnGpu, r: OnGpu) -> Result<()> {
    let (n, diagonal) = (r.cols(), steps.copy_of(Op::Transpose, factors.diagonal())?);
    let diagonal = steps.fetch(diagonal)?;
    let signs = steps.load_values(r.precision(), n, 1, |at, _| Scalar::real(diagonal.get(at, 0).re.signum()))?;
    let transposed = steps.copy_of(Op::Transpose, r)?;
    steps.launch(Kernel::ScaleColumns { a: transposed, by: signs });
    steps.copy(Op::Transpose, transposed, r);
    steps.launch(Kernel::CopyTriangle { from: r.with_part(Part::Upper), to: factors.corner(n, n) });
    Ok(())
}

impl Driver for Geqp3 {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        let (qr, jpvt) = (Geqrf::check(x)?, x.integers(Array::Jpvt, x.n as usize));
        if x.m > x.n { Ok(Self { qr, jpvt, cpu: *x.cpu }) } else { Err(Reason::Unsupported) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.qr.operands()
    }

    fn effort(&self) -> Effort {
        let (a, n) = (self.qr.a, self.qr.a.cols());
        let pivoted = |a| Effort::of(Algorithm::PivotedQr, qr::terms(a), n as f64);
        let on_gpu = self.qr.effort() + qr::apply_effort(a.rows(), n, n) + self.qr.effort();
        pivoted(a).cpu_only() + on_gpu.gpu_only() + pivoted(a.corner(n, n)).on_host()
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.qr.a.cols() * if self.qr.a.precision().is_complex() { 1 } else { 3 } + 1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (a, n) = (steps.load(self.qr.a, ValueCheck::WellScaled)?, self.qr.a.cols());
        let first = Qr::factor(steps, a)?;
        let r = steps.r_factor(a)?;
        let mut small = steps.fetch(r)?;
        let (tau, pivots) = self.cpu.geqp3(&mut small, &steps.integers(self.jpvt)).ok_or(Error::Unsupported)?;
        let small = steps.hold(small);
        steps.send(small, r, ValueCheck::Finite);
        let tau = steps.load_owned(tau, ValueCheck::Finite)?;
        drop(steps.release(small)?);

        let (target, q) = (steps.target(update(self.qr.a))?, steps.identity(a.precision(), a.rows(), n)?);
        steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a: r, tau, c: q.corner(n, n) });
        steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a, tau: first.tau, c: q });
        steps.factor(Factor::Geqrf { a: q, tau });
        replace_triangle(steps, q, r)?;
        steps.store(q, &target);
        // A X = (A P) (Pᵀ X)
        let permuted = |row: usize, col| verify::probe(pivots[row] as usize - 1, col);
        let x = steps.load_values(a.precision(), n, PROBES, permuted)?;
        let mut outputs = Qr { factors: q, tau, x, ax: first.ax }.verify_for(steps, self.qr.tau)?;
        outputs.push(Output::Integers(self.jpvt, pivots));
        Ok(outputs)
    }
}
