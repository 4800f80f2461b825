//! geqp3 for a tall matrix. cuSOLVER has no pivoted QR, but A = Q₁ R₁ has R₁'s column norms at every step, so the CPU
//! routine factors the small R₁ P = Q₂ R. Then A P = (Q₁ Q₂) R, and a QR of Q₁ Q₂ gives the reflectors.
//!
//! R is the CPU's own, up to the signs of its rows. A second QR of A P would have other rounding errors, and where
//! those are all that is left of a column, a diagonal that does not fall.

use super::Driver;
use super::arguments::{Integers, Source};
use super::qr::{self, Geqrf, Qr};
use super::steps::{BLOCK, OnGpu, OnHost, update};
use super::verify::{self, PROBES};
use crate::cost::{Algorithm, Effort, Reason};
use crate::cpu::Provider;
use crate::cpu::fortran::{self, Argument::*};
use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::{Op, Operand, Part, Side};
use crate::routines::arguments::Checked;
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};
use std::sync::OnceLock;

pub struct Geqp3 {
    qr: Geqrf,
    jpvt: Integers,
    /// `jpvt` is an input too, so the pivots wait here until the call can no longer go to the CPU.
    pivots: OnceLock<Vec<i64>>,
    cpu: Provider,
}

impl Geqp3 {
    /// Factors `r` in place. Returns the permutation, counted from 1, in which the columns that the caller fixed
    /// stay in front.
    fn factor_on_cpu(&self, pipeline: &mut Pipeline, r: OnHost, tau: OnHost) -> Result<Vec<i64>> {
        let (n, precision) = (r.cols(), r.precision());
        let lwork = 2 * n + (n + 1) * BLOCK;
        let mut array = |length| pipeline.host_scratch(precision, length, 1).map(|array| Array(array.address()));
        let (tau, work, rwork) = (Array(tau.address()), array(lwork)?, array(n)?);
        let (mut storage, mut info) = (Vec::new(), 0i64);
        // SAFETY: the storage lasts to the end, and the arrays have the sizes that geqp3 documents.
        unsafe {
            let jpvt = self.jpvt.twin(&mut storage);
            jpvt.write(self.jpvt.read());
            let mut arguments =
                vec![Int(n), Int(n), Array(r.address()), Int(n), Array(jpvt.address()), tau, work, Int(lwork)];
            arguments
                .extend(precision.is_complex().then_some(rwork).into_iter().chain([Array(&raw mut info as usize)]));
            fortran::call(self.cpu.address, precision, &arguments).filter(|()| info == 0).ok_or(Error::Unsupported)?;
            Ok(jpvt.read().collect())
        }
    }
}

/// The QR of a matrix with orthonormal columns has only signs on its diagonal. This puts `r` in the place of its
/// triangle, with those signs on its rows.
fn replace_triangle(pipeline: &mut Pipeline, factors: OnGpu, r: OnGpu) -> Result<()> {
    let (n, diagonal) = (r.cols(), pipeline.copy_of(Op::Transpose, factors.diagonal())?);
    let diagonal = pipeline.fetch(diagonal)?;
    let signs = pipeline.load_values(r.precision(), n, 1, |at, _| Scalar::real(diagonal.get(at, 0).re.signum()))?;
    let transposed = pipeline.copy_of(Op::Transpose, r)?;
    pipeline.launch(Kernel::ScaleColumns { a: transposed, by: signs });
    pipeline.copy(Op::Transpose, transposed, r);
    pipeline.launch(Kernel::CopyTriangle { from: r.with_part(Part::Upper), to: factors.corner(n, n) });
    Ok(())
}

impl Driver for Geqp3 {
    const SHAPE: &[&str] = &["m", "n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        let (qr, jpvt) = unsafe { (Geqrf::check(x)?, x.integers(x.jpvt, x.n as usize)) };
        if x.m > x.n { Ok(Self { qr, jpvt, pivots: OnceLock::new(), cpu: x.cpu }) } else { Err(Reason::Unsupported) }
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

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, n) = (pipeline.load(self.qr.a, Screen::WellScaled)?, self.qr.a.cols());
        let first = Qr::factor(pipeline, a)?;
        let r = pipeline.r_factor(a)?;
        let (on_host, tau) = (pipeline.fetch(r)?, pipeline.host_scratch(a.precision(), n, 1)?);
        let pivots = self.factor_on_cpu(pipeline, on_host, tau)?;
        pipeline.send(on_host, r, Screen::Finite);
        let tau = pipeline.load(tau, Screen::Finite)?;
        pipeline.flush()?;
        // SAFETY: the queue was just flushed, and the host's R and tau are done with.
        unsafe { pipeline.release_host_scratch() };

        let (target, q) = (pipeline.target(update(self.qr.a))?, pipeline.identity(a.precision(), a.rows(), n)?);
        pipeline.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a: r, tau, c: q.corner(n, n) });
        pipeline.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a, tau: first.tau, c: q });
        pipeline.factor(Factor::Geqrf { a: q, tau });
        replace_triangle(pipeline, q, r)?;
        pipeline.store(q, &target);
        pipeline.store_in(tau, self.qr.tau)?;
        // A X = (A P) (Pᵀ X)
        let permuted = |row: usize, col| verify::probe(pivots[row] as usize - 1, col);
        let x = pipeline.load_values(a.precision(), n, PROBES, permuted)?;
        Qr { factors: q, tau, x, ax: first.ax }.verify(pipeline)?;
        self.pivots.get_or_init(|| pivots);
        Ok(())
    }

    fn conclude(&self) {
        self.jpvt.write(self.pivots.get().into_iter().flatten().copied());
    }
}
