//! geev, without left vectors, which cuSOLVER does not compute.

use super::traces::{Traces, squared_norm};
use super::verify::{self, PROBES};
use crate::caller::{Output, Outputs};
use crate::cost::{Algorithm, Effort, Reason};
use crate::device::{Error, Factor, Feature, Result};
use crate::matrix::{MatRef, Op, Operand, OwnedMatrix, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source, ensure, wants};
use crate::routines::steps::{OnGpu, OnHost, Steps, allocated, read, write};
use crate::scalar::Scalar;
use crate::transfer::ValueCheck;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A bit for each order at which left vectors have been wanted. LAPACK gives the same eigenvalues in the same order
/// whichever vectors are asked for, and a program may pair them up by position; so further calls of that order stay
/// on the CPU too. Orders that differ by 65,536 share a bit.
static LEFT_ORDERS: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];

/// A column with this many zeros makes a matrix count as sparse.
const SPARSE_ZEROS: usize = 8;

/// cuSOLVER's complex geev runs into an illegal instruction on permutation matrices, which destroys the context that
/// the program may share. It needs their zeros for that: with rounding noise in their place, it succeeds. A sparse
/// matrix may hold a permutation as a block, so none is given to it.
fn is_sparse(a: MatRef) -> bool {
    (0..a.cols()).any(|col| {
        let sizes = || a.columns(col..col + 1).values().map(Scalar::larger_part);
        let negligible = a.precision().epsilon().powi(2) * verify::largest(sizes());
        negligible.is_finite() && sizes().filter(|&size| size <= negligible).count() >= SPARSE_ZEROS
    })
}

/// Checks that A V = V Λ, and that the vectors have length 1. `norm` is A's Frobenius norm.
fn verify_vectors(steps: &mut Steps, a: OnGpu, norm: f64, values: &[Scalar], v: OnGpu) -> Result<()> {
    let (n, precision) = (a.rows(), a.precision());
    // In a real matrix, a pair of columns holds the two parts of a complex vector, and Λ has a block of order 2.
    let is_paired = |value: &Scalar| !precision.is_complex() && value.im != 0.0;
    let scaled = |row: usize, col| match values[row] {
        value @ Scalar { re, im } if is_paired(&value) => {
            let partner = if im > 0.0 { row + 1 } else { row.saturating_sub(1) };
            Scalar::real(re * verify::probe(row, col).re + im * verify::probe(partner, col).re)
        }
        value => value * verify::probe(row, col),
    };
    let (x, scaled) = (steps.probes(precision, n)?, steps.load_values(precision, n, PROBES, scaled)?);
    let (vx, expected) = (steps.product(Op::Plain, v, x)?, steps.product(Op::Plain, v, scaled)?);
    let found = steps.product(Op::Plain, a, vx)?;
    let [vx, expected, found] = steps.fetch_all([vx, expected, found])?;
    let scale = norm / (n as f64).sqrt() * verify::largest(vx.values().map(Scalar::larger_part)).max(1.0);
    verify::agrees(found.as_ref(), |row, col| expected.get(row, col), n, scale)?;
    let vectors = (n - values.iter().filter(|value| is_paired(value)).count() / 2) as f64;
    verify::passes((squared_norm(steps, v)? - vectors).abs() <= verify::tolerance(precision, n) * vectors)
}

pub struct Geev {
    a: OnHost,
    w: OnHost,
    /// The imaginary parts, for a real matrix.
    wi: Option<OnHost>,
    right: Option<OnHost>,
}

impl Driver for Geev {
    const NEEDS: Option<Feature> = Some(Feature::GeneralEigen);
    const DIMENSIONS: &[&str] = &["n"];

    fn check(x: &Source) -> Checked<Self> {
        let a = x.square()?;
        let n = a.rows();
        ensure(x.ldvl >= 1 && x.ldvr >= 1)?;
        let right = wants(x.jobvr, b'V')?.then(|| x.matrix(Array::Vr, (n, n), x.ldvr)).transpose()?;
        let (orders, bit) = (&LEFT_ORDERS[n / 64 % LEFT_ORDERS.len()], 1 << (n % 64));
        if wants(x.jobvl, b'V')? {
            orders.fetch_or(bit, Relaxed);
        }
        if orders.load(Relaxed) & bit != 0 {
            return Err(Reason::Unsupported);
        }
        Ok(Self { a, w: x.vector(Array::W, n), wi: (!x.is_complex()).then(|| x.vector(Array::Wi, n)), right })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), write(self.w)].into_iter().chain(self.wi.map(write)).chain(self.right.map(write))
    }

    fn effort(&self) -> Effort {
        let n = self.a.rows() as f64;
        let stage = |algorithm| Effort::of(algorithm, n * n * n, n);
        stage(Algorithm::GeneralValues) + stage(Algorithm::GeneralVectors).when(self.right.is_some()) + verify::effort()
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.a.rows() * if self.wi.is_some() { 3 + usize::from(self.right.is_some()) } else { 2 })
    }

    fn destroyed(&self) -> Option<OnHost> {
        Some(self.a)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        if self.a.precision().is_complex() && is_sparse(steps.view(self.a)) {
            return Err(Error::Unsupported);
        }
        let (a, n) = (steps.load(self.a, ValueCheck::WellScaled)?, self.a.rows());
        let w = steps.scratch(a.precision(), if self.wi.is_some() { 2 * n } else { n }, 1)?;
        let right = self.right.map(|right| steps.like(Op::Plain, right)).transpose()?;
        let traces = Traces::for_eigenvalues(steps, a)?;
        let destroyed = if right.is_some() { steps.copy_of(Op::Plain, a)? } else { a };
        steps.factor(Factor::Geev { a: destroyed, w, right });
        let parts = steps.fetch(w)?;
        let value = |at| match self.wi {
            Some(_) => Scalar { re: parts.get(at, 0).re, im: parts.get(n + at, 0).re },
            None => parts.get(at, 0),
        };
        let values: Vec<Scalar> = (0..n).map(value).collect();
        traces.verify(values.iter().copied(), traces.norm)?;
        right.map_or(Ok(()), |right| verify_vectors(steps, a, traces.norm, &values, right))?;
        right.zip(self.right).map_or(Ok(()), |(gpu, host)| steps.store_in(gpu, host))?;
        let part = |(to, start)| {
            allocated(OwnedMatrix::copy_of(parts.as_ref().cut(Side::Left, start..start + n)))
                .map(|part| Output::Values(to, part))
        };
        [self.w].into_iter().chain(self.wi).zip([0, n]).map(part).collect()
    }
}
