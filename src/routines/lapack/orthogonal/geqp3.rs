//! geqp3, which cuSOLVER lacks.
//!
//! The pivots are chosen on a copy. The columns then get a plain QR in that order, which is the
//! factorization that LAPACK computes, and keeps its accuracy in rows of very different weights. A
//! copy tells columns apart only while they keep enough of their norm, so what is left of the
//! others starts again.
//!
//! If A is tall, A = Q R has R's column norms at every step, so the CPU routine chooses the pivots
//! in the small R. For any other shape, and for what is left, a Cholesky factorization of Aᴴ A with
//! pivoting chooses the same columns.

use super::qr::{self, Geqrf, Qr};
use crate::cost::{Algorithm, Effort};
use crate::cpu::Provider;
use crate::device::{Error, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Matrix, Memory, Op, Operand, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::lapack::linear_equations::pivoted::{self, Given, Pivoted};
use crate::routines::lapack::verify::{self, PROBES};
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnGpu, OnHost, Steps, sides, update};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{Integers, Output, Outputs};

pub struct Geqp3 {
    qr: Geqrf,
    jpvt: Integers,
    cpu: Provider,
}

/// The next pivots.
struct Choice {
    /// Of all the columns that are left.
    order: Vec<usize>,
    /// How many of the first are pivots.
    count: usize,
}

impl Choice {
    /// The columns that the caller has marked to go first.
    fn fixed(marks: &[i64]) -> Self {
        let mut choice = Self {
            order: Vec::from_iter(0..marks.len()),
            count: 0,
        };
        for col in (0..marks.len()).filter(|&col| marks[col] != 0) {
            choice.order.swap(choice.count, col);
            choice.count += 1;
        }
        choice
    }

    fn by_triangle(steps: &mut Steps, cpu: &Provider, a: OnGpu) -> Result<Self> {
        let n = a.cols();
        let copy = steps.copy_of(Op::Plain, a)?;
        Qr::factor(steps, copy)?.verify(steps)?;
        let r = steps.r_factor(copy)?;
        let mut r = steps.fetch(r)?;
        let (_, pivots) = cpu.geqp3(&mut r, &vec![0; n]).ok_or(Error::Unsupported)?;
        let least = accuracy(a) * r.get(0, 0).abs();
        let count = (0..n).take_while(|&at| r.get(at, at).abs() > least).count();
        Ok(Self {
            order: pivots.into_iter().map(|pivot| pivot as usize - 1).collect(),
            count,
        })
    }

    fn by_gram(steps: &mut Steps, a: OnGpu) -> Result<Self> {
        let adjoint = steps.copy_of(Op::Adjoint, a)?;
        normalize(steps, adjoint)?;
        let chosen = Pivoted::factor(steps, Given::Gram(adjoint), sides(a).1, |largest| {
            accuracy(a) * largest
        })?;
        Ok(Self {
            count: chosen.pivots.len(),
            order: chosen.order,
        })
    }
}

/// The least size at which a number and its rounding error are both normal.
fn least_accurate(a: OnGpu) -> f64 {
    let least_normal = if a.precision().is_double() {
        f64::MIN_POSITIVE
    } else {
        f32::MIN_POSITIVE.into()
    };
    least_normal / a.precision().epsilon()
}

/// Scales `a` to about 1 by a power of two. What is left of a matrix can be so small that its
/// squares would underflow.
fn normalize(steps: &mut Steps, a: OnGpu) -> Result<()> {
    let x = steps.probes(a.precision(), a.cols())?;
    let ax = steps.product(Op::Plain, a, x)?;
    let size = verify::largest(steps.fetch(ax)?.values().map(Scalar::abs));
    if size > 0.0 {
        let scale = (-size.max(least_accurate(a)).log2().round()).exp2();
        let by = steps.load_values(a.precision(), a.cols(), 1, |_, _| Scalar::real(scale))?;
        steps.launch(Kernel::ScaleColumns { a, by });
    }
    Ok(())
}

/// A norm, or a square of one, keeps half its digits while it has this share of the largest.
fn accuracy(a: OnGpu) -> f64 {
    a.precision().epsilon().sqrt()
}

/// Whether R is so much smaller that the CPU can take it.
fn is_tall<M: Memory>(a: Matrix<M>) -> bool {
    2 * a.rows() >= 3 * a.cols()
}

/// Puts the columns of `a` in a new order, and their `labels` with them.
fn permute_columns(steps: &mut Steps, a: OnGpu, labels: &mut [i64], order: &[usize]) -> Result<()> {
    let transposed = steps.copy_of(Op::Transpose, a)?;
    let permuted = Vec::from_iter(order.iter().map(|&col| labels[col]));
    steps.permute_rows(transposed, order)?;
    steps.copy(Op::Transpose, transposed, a);
    labels.copy_from_slice(&permuted);
    Ok(())
}

/// Factors `a` in place, with the columns in front whose `marks` are not zero. Returns the factors,
/// which are still to be verified, and the permutation counted from 1.
pub(crate) fn factor(
    steps: &mut Steps,
    cpu: &Provider,
    a: OnGpu,
    marks: &[i64],
) -> Result<(Qr, Vec<i64>)> {
    let m = a.rows();
    let n = a.cols();
    let k = sides(a).1;
    let x = steps.probes(a.precision(), n)?;
    let ax = steps.product(Op::Plain, a, x)?;
    let tau = steps.scratch(a.precision(), k, 1)?;
    let mut labels = Vec::from_iter(1..=n as i64);
    let fixed = Choice::fixed(marks).count.min(k);
    let mut done = 0;
    while done < k {
        let rest = a.block(&Block::new(done..m, done..n));
        let choice = if done < fixed {
            Choice::fixed(marks)
        } else if done == fixed && is_tall(a) {
            Choice::by_triangle(steps, cpu, rest)?
        } else {
            Choice::by_gram(steps, rest)?
        };
        // With no pivot, nothing is left of any column.
        let count = if choice.count == 0 {
            k - done
        } else {
            choice.count.min(k - done)
        };
        permute_columns(
            steps,
            a.columns(done..n),
            &mut labels[done..],
            &choice.order,
        )?;
        let a = rest.columns(0..count);
        let tau = tau.cut(Side::Left, done..done + count);
        steps.geqrf(a, tau)?;
        steps.ormqr(
            Side::Left,
            Op::Adjoint,
            a,
            tau,
            rest.columns(count..n - done),
        )?;
        done += count;
    }
    // A X = (A P) (Pᵀ X)
    let x = steps.load_values(a.precision(), n, PROBES, |row, col| {
        verify::probe(labels[row] as usize - 1, col)
    })?;
    let qr = Qr {
        factors: a,
        tau,
        x,
        ax,
    };
    let slack = 1.0 + accuracy(a).sqrt();
    let falls = |before: &f64, after: &f64| *after <= slack * before + least_accurate(a);
    if !steps.fetch_diagonal(a)?[fixed..].is_sorted_by(falls) {
        // Unless the factors are wrong, rounding errors have spoilt the choice.
        qr.verify(steps)?;
        return Err(Error::Degenerate);
    }
    Ok((qr, labels))
}

pub(crate) fn effort(a: OnHost) -> Effort {
    let n = a.cols();
    let pivoted = |a| Effort::of(Algorithm::PivotedQr, qr::terms(a), sides(a).1 as f64);
    let plain = qr::factor_effort(a).gpu_only();
    let choice = if is_tall(a) {
        plain + pivoted(a.corner(n, n)).on_host()
    } else {
        pivoted::effort(n, sides(a).1, 2 * a.rows())
    };
    pivoted(a).rereading(a.stored_bytes()).cpu_only() + plain + choice
}

impl Driver for Geqp3 {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        let qr = Geqrf::check(x)?;
        let jpvt = x.integers(Array::Jpvt, x.n as usize);
        Ok(Self {
            qr,
            jpvt,
            cpu: *x.cpu,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.qr.operands()
    }

    fn effort(&self) -> Effort {
        effort(self.qr.a)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(
            self.qr.a.cols()
                * if self.qr.a.precision().is_complex() {
                    1
                } else {
                    3
                }
                + 1,
        )
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = steps.load(self.qr.a, ValueCheck::WellScaled)?;
        let target = steps.target(update(self.qr.a))?;
        let marks = steps.integers(self.jpvt);
        let (qr, pivots) = factor(steps, &self.cpu, a, &marks)?;
        steps.store(a, &target);
        let mut outputs = qr.verify_for(steps, self.qr.tau)?;
        outputs.push(Output::Integers(self.jpvt, pivots));
        Ok(outputs)
    }
}
