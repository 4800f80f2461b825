//! `dqrdc2` is a Householder QR that moves a column to the end if less than `tol` of its norm is
//! left when its turn comes. Where no column comes near that, the result is `geqrf`'s in LINPACK's
//! format: each reflector is I − u uᵀ / u₁, so u is LAPACK's vector times tau, and u₁ = tau goes in
//! `qraux`. Every other call goes to R's routine, which keeps ranks and pivots exactly R's.

use crate::address_space;
use crate::caller::{CallerMemory, Integers, Output, Outputs};
use crate::cost::{Effort, Reason};
use crate::cpu::routines::dgeqrf;
use crate::device::{Error, Kernel, Result};
use crate::matrix::{MatMut, MatRef, Op, Operand, OwnedMatrix, Part};
use crate::routines::arguments::Array;
use crate::routines::driver::{Driver, Kind};
use crate::routines::lapack::qr::{self, Qr};
use crate::routines::source::{Checked, Source, sizes};
use crate::routines::steps::{OnHost, Steps, allocated, degenerate_unless, sides, update};
use crate::scalar::{Precision::Double, Scalar};
use crate::transfer::ValueCheck;

/// A column counts as close to being moved within this factor of the tolerance.
const MARGIN: f64 = 10.0;
/// With fewer columns than this, `dgeqrf` does not block and R's own routine is as fast.
const LEAST_BLOCKED: usize = 192;

/// A reflector takes its sign from its pivot. LAPACK counts -0 as negative and LINPACK as positive. No step of a QR
/// makes a -0, so only the diagonal of the input needs this.
fn without_negative_zero(pivot: f64) -> f64 {
    pivot + 0.0
}

pub struct Qrdc2 {
    a: OnHost,
    tolerance: f64,
    rank: Integers,
    qraux: OnHost,
}

/// What a caller of [`Qrdc2`] does with the factors, `qraux` and another of its matrices. `None` is for lack of memory.
pub type Sequel<'a> = &'a dyn Fn(MatMut, &OwnedMatrix, MatRef) -> Option<Outputs>;

impl Qrdc2 {
    pub(super) fn with_ld(x: &Source, ld: i64) -> Checked<Self> {
        // Other libraries use these names for other things.
        x.cpu.r_solver.ok_or(Reason::Unsupported)?;
        let [m, n] = sizes([x.m, x.n])?;
        let (a, qraux) = (x.matrix(Array::A, (m, n), ld)?, x.vector(Array::Tau, n));
        Ok(Self { a, tolerance: x.real(Array::Rcond), rank: x.integers(Array::Rank, 1), qraux })
    }

    /// Whether R's routine would have kept every column in place. A column's norm is that of its
    /// column in R, and what is left of it at its turn is the diagonal element.
    fn keeps_columns(&self, factored: MatRef, tau: &[f64]) -> bool {
        // R updates its norms by subtraction, which can lose the root of the roundoff at each step.
        let least = MARGIN * self.tolerance.max((f64::EPSILON * tau.len() as f64).sqrt() / 4.0);
        let column_stays = |col: usize| {
            let r = factored.columns(col..col + 1).corner(factored.rows().min(col + 1), 1);
            let norm = r.values().map(|value| value.re * value.re).sum::<f64>().sqrt();
            (1e-140..1e140).contains(&norm) && (col >= tau.len() || r.get(col, 0).re.abs() > least * norm)
        };
        !self.tolerance.is_nan()
            && tau.iter().all(|&tau| tau == 0.0 || tau > 0.5)
            && (0..factored.cols()).all(column_stays)
    }

    /// Completes the `factors`, whose reflectors are already scaled, and runs the `sequel`.
    fn complete(&self, mut factors: MatMut, tau: &[f64], sequel: Sequel, input: MatRef) -> Option<Outputs> {
        let (last_row, n) = (self.a.rows() - 1, self.a.cols());
        // LAPACK skips a column that is already reduced. LINPACK reflects it, which negates the row.
        for row in (0..tau.len().min(last_row)).filter(|&row| tau[row] == 0.0) {
            (row..n).for_each(|col| factors.set(row, col, factors.as_ref().get(row, col).times(-1.0)));
        }
        let qraux = OwnedMatrix::from_fn(Double, n, 1, |col, _| match tau.get(col) {
            // The last row gets no reflector, and `qraux` keeps the norm of what is left of the column.
            _ if col >= last_row => Scalar::real(factors.as_ref().get(last_row, col).abs()),
            Some(0.0) => Scalar::real(2.0),
            _ => Scalar::real(tau[col]),
        })?;
        let mut outputs = sequel(factors, &qraux, input)?;
        outputs.extend([Output::Values(self.qraux, qraux), Output::Integers(self.rank, vec![tau.len() as i64])]);
        Some(outputs)
    }

    pub(super) fn on_gpu(&self, steps: &mut Steps, sequel: Sequel, input: OnHost) -> Result<Outputs> {
        let (a, target) = (steps.load(self.a, ValueCheck::WellScaled)?, steps.target(update(self.a))?);
        let diagonal: Vec<f64> = steps.view(self.a).diagonal().values().map(|pivot| pivot.re).collect();
        let pivots =
            steps.load_values(Double, sides(a).1, 1, |at, _| Scalar::real(without_negative_zero(diagonal[at])))?;
        steps.copy(Op::Transpose, pivots, a.diagonal());
        let qr @ Qr { tau, .. } = Qr::factor(steps, a)?;
        qr.verify(steps)?;
        // Scaling whole columns spoils R's square part, so that is set aside and put back.
        let r = steps.r_factor(a)?.with_part(Part::Upper);
        steps.launch(Kernel::ScaleColumns { a: a.columns(0..r.cols()), by: tau });
        steps.launch(Kernel::CopyTriangle { from: r, to: a.corner(r.rows(), r.cols()) });
        steps.store(a, &target);
        let tau: Vec<f64> = steps.fetch(tau)?.values().map(|tau| tau.re).collect();
        let (factors, input) = steps.view_result(&target, input)?;
        degenerate_unless(self.keeps_columns(factors.as_ref(), &tau))?;
        allocated(self.complete(factors, &tau, sequel, input))
    }

    /// Runs `dgeqrf` on a copy, which leaves the input for R's routine should a column have to move.
    pub(super) fn on_cpu(&self, memory: &CallerMemory, sequel: Sequel, input: OnHost) -> Result<Outputs> {
        // R's own routine calls only Level 1, for which OpenBLAS maps no buffer.
        let (taken, count) = (self.a.bytes() + address_space::cpu_library_bytes(), sides(self.a).1);
        (count >= LEAST_BLOCKED && address_space::can_keep(taken, taken)).then_some(()).ok_or(Error::Unsupported)?;
        let mut copy = allocated(OwnedMatrix::copy_of(memory.view(self.a)))?;
        for at in 0..count {
            let pivot = without_negative_zero(copy.get(at, at).re);
            copy.as_mut().set(at, at, Scalar::real(pivot));
        }
        let tau: Vec<f64> = allocated(dgeqrf(&mut copy))?.values().map(|tau| tau.re).collect();
        degenerate_unless(self.keeps_columns(copy.as_ref(), &tau))?;
        let mut factors = copy.as_mut();
        for (col, &tau) in tau.iter().enumerate() {
            (col + 1..self.a.rows()).for_each(|row| factors.set(row, col, factors.as_ref().get(row, col).times(tau)));
        }
        let mut outputs = allocated(self.complete(factors, &tau, sequel, memory.view(input)))?;
        outputs.push(Output::Values(self.a, copy));
        Ok(outputs)
    }
}

impl Driver for Qrdc2 {
    const KIND: Kind = Kind::Linpack;
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        Self::with_ld(x, x.lda)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    fn effort(&self) -> Effort {
        qr::factor_effort(self.a)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        self.on_gpu(steps, &|_, _, _| Some(vec![]), self.a.columns(0..0))
    }

    fn run_on_cpu(&self, memory: &CallerMemory) -> Result<Outputs> {
        self.on_cpu(memory, &|_, _, _| Some(vec![]), self.a.columns(0..0))
    }
}
