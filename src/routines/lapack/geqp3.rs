//! geqp3, which cuSOLVER lacks.
//!
//! If A is tall, A = Q₁ R₁ has R₁'s column norms at every step, so the CPU routine factors the small R₁ P = Q₂ R. Then
//! A P = (Q₁ Q₂) R, and a QR of Q₁ Q₂ gives the reflectors. R is the CPU's own, up to the signs of its rows.
//!
//! For any other shape, a Cholesky factorization of Aᴴ A with pivoting chooses the same columns, as long as they keep
//! enough of their norm to be told apart by its square. Those get a plain QR, and what is left of the others starts again.

use super::pivoted::{self, Given, Pivoted};
use super::qr::{self, Geqrf, Qr};
use super::verify::{self, PROBES};
use crate::caller::{Integers, Output, Outputs};
use crate::cost::{Algorithm, Effort};
use crate::cpu::Provider;
use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnGpu, OnHost, Steps, degenerate_unless, sides, update};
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

/// Whether R is so much smaller that the CPU can take it.
pub(super) fn is_tall(a: OnHost) -> bool {
    2 * a.rows() >= 3 * a.cols()
}

/// Puts the columns of `a` in a new order, and their `labels` with them.
fn permute_columns(steps: &mut Steps, a: OnGpu, labels: &mut [i64], order: &[usize]) -> Result<()> {
    let (transposed, permuted) =
        (steps.copy_of(Op::Transpose, a)?, Vec::from_iter(order.iter().map(|&col| labels[col])));
    steps.permute_rows(transposed, order)?;
    steps.copy(Op::Transpose, transposed, a);
    labels.copy_from_slice(&permuted);
    Ok(())
}

impl Geqp3 {
    /// Each of these factors `a`, and returns where the factors are, tau and the permutation.
    fn by_triangle(&self, steps: &mut Steps, a: OnGpu) -> Result<(OnGpu, OnGpu, Vec<i64>)> {
        let (n, first_tau) = (a.cols(), steps.scratch(a.precision(), a.cols(), 1)?);
        steps.factor(Factor::Geqrf { a, tau: first_tau });
        let r = steps.r_factor(a)?;
        let mut small = steps.fetch(r)?;
        let (tau, pivots) = self.cpu.geqp3(&mut small, &steps.integers(self.jpvt)).ok_or(Error::Unsupported)?;
        let small = steps.hold(small);
        steps.send(small, r, ValueCheck::Finite);
        let tau = steps.load_owned(tau, ValueCheck::Finite)?;
        drop(steps.release(small)?);

        let q = steps.identity(a.precision(), a.rows(), n)?;
        steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a: r, tau, c: q.corner(n, n) });
        steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a, tau: first_tau, c: q });
        steps.factor(Factor::Geqrf { a: q, tau });
        replace_triangle(steps, q, r).map(|()| (q, tau, pivots))
    }

    fn by_gram(&self, steps: &mut Steps, a: OnGpu) -> Result<(OnGpu, OnGpu, Vec<i64>)> {
        let (m, n, k, accuracy) = (a.rows(), a.cols(), sides(a).1, a.precision().epsilon().sqrt());
        let (tau, mut labels) = (steps.scratch(a.precision(), k, 1)?, Vec::from_iter(1..=n as i64));
        let (mut order, mut fixed) = (Vec::from_iter(0..n), 0);
        for (col, _) in steps.integers(self.jpvt).into_iter().enumerate().filter(|&(_, mark)| mark != 0) {
            order.swap(fixed, col);
            fixed += 1;
        }
        let (mut done, mut count) = (0, fixed.min(k));
        while done < k {
            let rest = a.block(&Block::new(done..m, done..n));
            if count == 0 {
                let adjoint = steps.copy_of(Op::Adjoint, rest)?;
                let chosen = Pivoted::factor(steps, Given::Gram(adjoint), k - done, |largest| accuracy * largest)?;
                // With no pivot, nothing is left of any column.
                (order, count) = (chosen.order, if chosen.pivots.is_empty() { k - done } else { chosen.pivots.len() });
            }
            permute_columns(steps, a.columns(done..n), &mut labels[done..], &order)?;
            let (a, tau) = (rest.columns(0..count), tau.cut(Side::Left, done..done + count));
            steps.factor(Factor::Geqrf { a, tau });
            steps.factor(Factor::Ormqr { side: Side::Left, op: Op::Adjoint, a, tau, c: rest.columns(count..n - done) });
            (done, count) = (done + count, 0);
        }
        // Squares that have underflowed would leave the diagonal out of order.
        let (diagonal, slack) = (steps.fetch_diagonal(a)?, 1.0 + accuracy.sqrt());
        degenerate_unless(diagonal[fixed.min(k)..].is_sorted_by(|before, after| *after <= slack * before))?;
        Ok((a, tau, labels))
    }
}

impl Driver for Geqp3 {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        let (qr, jpvt) = (Geqrf::check(x)?, x.integers(Array::Jpvt, x.n as usize));
        Ok(Self { qr, jpvt, cpu: *x.cpu })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.qr.operands()
    }

    fn effort(&self) -> Effort {
        let (a, n) = (self.qr.a, self.qr.a.cols());
        let pivoted = |a| Effort::of(Algorithm::PivotedQr, qr::terms(a), sides(a).1 as f64);
        if !is_tall(a) {
            return pivoted(a).cpu_only() + self.qr.effort().gpu_only() + pivoted::effort(n, sides(a).1, 2 * a.rows());
        }
        let on_gpu = self.qr.effort() + qr::apply_effort(a.rows(), n, n) + self.qr.effort();
        pivoted(a).cpu_only() + on_gpu.gpu_only() + pivoted(a.corner(n, n)).on_host()
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.qr.a.cols() * if self.qr.a.precision().is_complex() { 1 } else { 3 } + 1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (a, n) = (steps.load(self.qr.a, ValueCheck::WellScaled)?, self.qr.a.cols());
        let (x, target) = (steps.probes(a.precision(), n)?, steps.target(update(self.qr.a))?);
        let ax = steps.product(Op::Plain, a, x)?;
        let (factors, tau, pivots) =
            if is_tall(self.qr.a) { self.by_triangle(steps, a) } else { self.by_gram(steps, a) }?;
        steps.store(factors, &target);
        // A X = (A P) (Pᵀ X)
        let permuted = |row: usize, col| verify::probe(pivots[row] as usize - 1, col);
        let x = steps.load_values(a.precision(), n, PROBES, permuted)?;
        let mut outputs = Qr { factors, tau, x, ax }.verify_for(steps, self.qr.tau)?;
        outputs.push(Output::Integers(self.jpvt, pivots));
        Ok(outputs)
    }
}
