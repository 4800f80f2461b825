//! R's `dqrdc2` and `dqrls`, behind `qr()`, `lm()` and `glm()`, answered with a blocked QR.
//!
//! `dqrdc2` is a Householder QR that moves a column to the end if less than `tol` of its norm is
//! left when its turn comes. Where no column comes near that, the result is `geqrf`'s in LINPACK's
//! format: each reflector is I − u uᵀ / u₁, so u is LAPACK's vector times tau, and u₁ = tau goes in
//! `qraux`. Every other call goes to R's routine, which keeps ranks and pivots exactly R's.

use super::arguments::{Integers, Source, sizes};
use super::qr::Qr;
use super::steps::{BLOCK, OnHost, degenerate_unless, sides, update};
use super::{Driver, qr};
use crate::address_space;
use crate::cost::{Effort, Reason};
use crate::cpu::fortran::{self, Argument::*};
use crate::cpu::{self, Provider};
use crate::device::{Kernel, Result};
use crate::matrix::{Matrix, Op, Operand, Part};
use crate::routines::Kind;
use crate::routines::arguments::Checked;
use crate::scalar::{Precision::Double, Scalar};
use crate::transfer::{Pipeline, Screen};

/// A column counts as close to being moved within this factor of the tolerance.
const MARGIN: f64 = 10.0;
/// With fewer columns than this, `dgeqrf` does not block and R's own routine is as fast.
const LEAST_BLOCKED: usize = 192;

/// R's `dqrsl`, if `cpu` is R's own routine: other libraries use these names for other things.
fn r_solver(cpu: &Provider) -> Checked<usize> {
    cpu.r_solver.ok_or(Reason::Unsupported)
}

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

impl Qrdc2 {
    unsafe fn with_ld(x: &Source, ld: i64) -> Checked<Self> {
        r_solver(&x.cpu)?;
        let [m, n] = sizes([x.m, x.n])?;
        // SAFETY: the caller's promise.
        unsafe {
            let (a, qraux) = (x.matrix(x.a, (m, n), ld)?, x.vector(x.tau, n));
            Ok(Self { a, tolerance: x.real(x.rcond), rank: x.integers(x.rank, 1), qraux })
        }
    }

    /// Whether R's routine would have kept every column in place. A column's norm is that of its
    /// column in R, and what is left of it at its turn is the diagonal element.
    fn keeps_columns(&self, factored: OnHost, tau: &[f64]) -> bool {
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

    /// Completes the result, given the factors with scaled reflectors in the caller's array.
    fn complete(&self, tau: &[f64]) {
        let (a, last_row) = (self.a, self.a.rows() - 1);
        for col in 0..a.cols() {
            let qraux = match tau.get(col) {
                // The last row gets no reflector, and `qraux` keeps the norm of what is left of the column.
                _ if col >= last_row => a.get(last_row, col).abs(),
                // LAPACK skips a column that is already reduced. LINPACK reflects it, which negates the row.
                Some(0.0) => {
                    // SAFETY: the array is the caller's output, and the pipeline is idle.
                    (col..a.cols()).for_each(|right| unsafe { a.set(col, right, a.get(col, right).times(-1.0)) });
                    2.0
                }
                _ => tau[col],
            };
            // SAFETY: as above.
            unsafe { self.qraux.set(col, 0, Scalar::real(qraux)) };
        }
        self.rank.write([tau.len() as i64]);
    }

    /// `dgeqrf` on a copy, which leaves the input for R's routine should a column have to move.
    fn blocked_on_cpu(&self) -> Option<()> {
        let (m, n) = (self.a.rows(), self.a.cols());
        // R's own routine calls only Level 1, for which OpenBLAS maps no buffer.
        let taken = self.a.bytes() + address_space::cpu_library_bytes();
        address_space::can_keep(taken, taken).then_some(())?;
        let geqrf = cpu::lapack_routine("dgeqrf_")?;
        let mut copy: Vec<f64> = Vec::new();
        copy.try_reserve_exact(m * n).ok()?;
        for col in 0..n {
            copy.extend(self.a.columns(col..col + 1).values().map(|value| value.re));
        }
        copy.iter_mut().step_by(m + 1).take(m.min(n)).for_each(|pivot| *pivot = without_negative_zero(*pivot));
        let (mut tau, mut work, mut info) = (vec![0.0; m.min(n)], vec![0.0; n * BLOCK], 0i64);
        let address = |values: &mut [f64]| values.as_mut_ptr() as usize;
        let (at, info_at) = (address(&mut copy), &raw mut info as usize);
        let arguments = [
            Int(m),
            Int(n),
            Array(at),
            Int(m),
            Array(address(&mut tau)),
            Array(address(&mut work)),
            Int(n * BLOCK),
            Array(info_at),
        ];
        // SAFETY: the arrays have these sizes, and the copy outlives its view.
        let factored = unsafe {
            fortran::call(geqrf.address, Double, &arguments)?;
            Matrix::new(at, Double, m, n, m)
        };
        (info == 0 && self.keeps_columns(factored, &tau)).then_some(())?;
        for (col, column) in copy.chunks(m).enumerate() {
            for (row, &value) in column.iter().enumerate() {
                // SAFETY: the array is the caller's output.
                unsafe { self.a.set(row, col, Scalar::real(if row > col { value * tau[col] } else { value })) };
            }
        }
        self.complete(&tau);
        Some(())
    }
}

impl Driver for Qrdc2 {
    const KIND: Kind = Kind::Linpack;
    const SHAPE: &[&str] = &["m", "n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::with_ld(x, x.lda) }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    fn effort(&self) -> Effort {
        qr::factor_effort(self.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, target) = (pipeline.load(self.a, Screen::WellScaled)?, pipeline.target(update(self.a))?);
        let pivot = |at, _| Scalar::real(without_negative_zero(self.a.get(at, at).re));
        let pivots = pipeline.load_values(Double, sides(a).1, 1, pivot)?;
        pipeline.copy(Op::Transpose, pivots, a.diagonal());
        let qr @ Qr { tau, .. } = Qr::factor(pipeline, a)?;
        qr.verify(pipeline)?;
        // Scaling whole columns spoils R's square part, so that is set aside and put back.
        let r = pipeline.r_factor(a)?.with_part(Part::Upper);
        pipeline.launch(Kernel::ScaleColumns { a: a.columns(0..r.cols()), by: tau });
        pipeline.launch(Kernel::CopyTriangle { from: r, to: a.corner(r.rows(), r.cols()) });
        pipeline.store(a, &target);
        let tau: Vec<f64> = pipeline.fetch(tau)?.values().map(|tau| tau.re).collect();
        degenerate_unless(self.keeps_columns(self.a, &tau)).map(|()| self.complete(&tau))
    }

    fn run_on_cpu(&self) -> bool {
        sides(self.a).1 >= LEAST_BLOCKED && self.blocked_on_cpu().is_some()
    }
}

/// `dqrdc2`, then LINPACK's `dqrsl` for each response. It is caught in its own right because some
/// builds of R bind its call of `dqrdc2` internally.
pub struct Qrls {
    qr: Qrdc2,
    dqrsl: usize,
    responses: OnHost,
    coefficients: OnHost,
    residuals: OnHost,
    effects: OnHost,
}

impl Qrls {
    fn solve(&self) {
        /// `dqrsl`'s job: one decimal digit each for the effects, the coefficients and the residuals.
        const JOB: usize = 1110;
        let (a, rank) = (self.qr.a, sides(self.qr.a).1);
        for col in 0..self.responses.cols() {
            let [y, b, rsd, qty] = [self.responses, self.coefficients, self.residuals, self.effects]
                .map(|matrix| Array(matrix.address_of(0, col)));
            let (x, m, qraux, mut info) = (Array(a.address()), Int(a.rows()), Array(self.qr.qraux.address()), 0i64);
            // SAFETY: the arrays have the sizes that `dqrsl` documents; the job leaves its Qy and Xb alone.
            unsafe {
                let info = Array(&raw mut info as usize);
                fortran::call(
                    self.dqrsl,
                    Double,
                    &[x, m, m, Int(rank), qraux, y, rsd, qty, b, rsd, rsd, Int(JOB), info],
                );
                (rank..a.cols()).for_each(|row| self.coefficients.set(row, col, Scalar::ZERO));
            }
        }
    }
}

impl Driver for Qrls {
    const KIND: Kind = Kind::Linpack;
    const SHAPE: &[&str] = &["m", "n", "nrhs"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (qr, [m, n, nrhs]) = (Qrdc2::with_ld(x, x.m)?, sizes([x.m, x.n, x.nrhs])?);
            let matrix = |address, rows| x.matrix(address, (rows, nrhs), rows as i64);
            Ok(Self {
                qr,
                dqrsl: r_solver(&x.cpu)?,
                responses: matrix(x.b, m)?,
                coefficients: matrix(x.x, n)?,
                residuals: matrix(x.rsd, m)?,
                effects: matrix(x.qty, m)?,
            })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.qr.operands()
    }

    fn effort(&self) -> Effort {
        self.qr.effort()
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        self.qr.run(pipeline).map(|()| self.solve())
    }

    fn run_on_cpu(&self) -> bool {
        self.qr.run_on_cpu().then(|| self.solve()).is_some()
    }
}
