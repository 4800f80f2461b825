//! gehrd, which cuSOLVER lacks. It is LAPACK's blocked algorithm, with a few kernels for each
//! column and no round trip.
//!
//! A panel's reflectors so far are Q = I − W Vᴴ, and Y = A W for the matrix as it was before the
//! panel. Only the next column of Qᴴ A Q is formed, until the panel ends.

use crate::cost::{Algorithm, Effort, Reason};
use crate::device::{Factor, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Op, Operand, Part, Side, ranges};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::lapack::orthogonal::qr;
use crate::routines::lapack::verify::{self, PROBES};
use crate::routines::source::{Checked, Source, ensure};
use crate::routines::steps::{OnGpu, OnHost, Steps, update};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{Output, Outputs};
use std::ops::Range;

const PANEL: usize = 64;
/// Launching one column's kernels.
const COLUMN_SECONDS: f64 = 120e-6;

pub struct Gehrd {
    a: OnHost,
    tau: OnHost,
    /// The rows and columns that are not yet triangular.
    active: Range<usize>,
}

/// Device memory for one panel.
struct Panel {
    v: OnGpu,
    /// W, with Y below it.
    wy: OnGpu,
    /// For products with Vᴴ and Wᴴ.
    small: OnGpu,
    ones: OnGpu,
}

/// `c −= a op(b)`
fn subtract(steps: &mut Steps, a: OnGpu, op_b: Op, b: OnGpu, c: OnGpu) {
    if a.cols() > 0 && c.cols() > 0 {
        steps.launch(Kernel::Gemm {
            alpha: -Scalar::ONE,
            op_a: Op::Plain,
            a,
            op_b,
            b,
            beta: Scalar::ONE,
            c,
        });
    }
}

impl Panel {
    /// Applies the first `count` reflectors from both sides to some columns of `a`, which has only
    /// the rows that they reach.
    fn update(&self, steps: &mut Steps, count: usize, a: OnGpu, cols: Range<usize>) {
        let high = a.rows();
        let v = self.v.columns(0..count);
        let wy = self.wy.columns(0..count);
        let reached = cols.start.min(high)..cols.end.min(high);
        let c = a.columns(cols);
        subtract(
            steps,
            wy.cut(Side::Left, high..2 * high),
            Op::Adjoint,
            v.cut(Side::Left, reached.clone()),
            a.columns(reached),
        );
        let along = self.small.corner(count, c.cols());
        steps.multiply(
            Op::Adjoint,
            wy.cut(Side::Left, 0..high),
            c,
            Scalar::ZERO,
            along,
        );
        subtract(steps, v, Op::Plain, along, c);
    }

    fn reduce(&self, steps: &mut Steps, a: OnGpu, tau: OnGpu, cols: Range<usize>) {
        let high = a.rows();
        steps.zero(self.v);
        let first_elements = self
            .v
            .block(&Block::new(cols.start + 1..cols.end + 1, 0..cols.len()))
            .diagonal();
        steps.copy(
            Op::Transpose,
            self.ones.corner(cols.len(), 1),
            first_elements,
        );
        for (count, col) in cols.clone().enumerate() {
            self.update(steps, count, a, col..col + 1);
            let column = a.columns(col..col + 1);
            let tau = tau.cut(Side::Left, col..col + 1);
            let v = self.v.columns(count..count + 1);
            let wy = self.wy.columns(count..count + 1);
            steps.factor(Factor::Geqrf {
                a: column.cut(Side::Left, col + 1..high),
                tau,
            });
            if col + 2 < high {
                steps.copy(
                    Op::Plain,
                    column.cut(Side::Left, col + 2..high),
                    v.cut(Side::Left, col + 2..high),
                );
            }
            // The new columns of W and Y are tau ([v; A v] − [W; Y] Vᴴ v).
            steps.copy(Op::Plain, v, wy.cut(Side::Left, 0..high));
            let later = a.columns(col + 1..high);
            let reach = v.cut(Side::Left, col + 1..high);
            steps.multiply(
                Op::Plain,
                later,
                reach,
                Scalar::ZERO,
                wy.cut(Side::Left, high..2 * high),
            );
            let along = self.small.corner(count, 1);
            steps.multiply(
                Op::Adjoint,
                self.v.columns(0..count),
                v,
                Scalar::ZERO,
                along,
            );
            subtract(steps, self.wy.columns(0..count), Op::Plain, along, wy);
            steps.launch(Kernel::ScaleColumns { a: wy, by: tau });
        }
        self.update(steps, cols.len(), a, cols.end..a.cols());
    }
}

impl Gehrd {
    /// The columns that get a reflector.
    fn reduced(&self) -> Range<usize> {
        self.active.start..self.active.end - 1
    }

    /// Checks that A X = Q H Qᴴ X, and that Q is unitary.
    fn verify(&self, steps: &mut Steps, a: OnGpu, tau: OnGpu, x: OnGpu, ax: OnGpu) -> Result<()> {
        let n = a.rows();
        let rows = self.active.start + 1..self.active.end;
        let reflectors = a.block(&Block::new(rows.clone(), self.reduced()));
        let tau = tau.cut(Side::Left, self.reduced());
        qr::verify_unitary(steps, reflectors, tau)?;
        let reflect = |steps: &mut Steps, op, c: OnGpu| {
            steps.ormqr(
                Side::Left,
                op,
                reflectors,
                tau,
                c.cut(Side::Left, rows.clone()),
            )
        };
        reflect(steps, Op::Adjoint, x)?;
        let upper = steps.like(Op::Plain, x)?;
        let below = steps.copy_of(Op::Transpose, a.cut(Side::Left, 1..n).diagonal())?;
        steps.launch(Kernel::multiply(
            Op::Plain,
            false,
            a.with_part(Part::Upper),
            x,
            upper,
        ));
        let [x, upper, below] = steps.fetch_all([x, upper, below])?;
        let from_above = |row: usize, col| {
            row.checked_sub(1)
                .map_or(Scalar::ZERO, |row| below.get(row, 0) * x.get(row, col))
        };
        let found = steps.load_values(a.precision(), n, PROBES, |row, col| {
            upper.get(row, col) + from_above(row, col)
        })?;
        reflect(steps, Op::Plain, found)?;
        let [found, ax] = steps.fetch_all([found, ax])?;
        verify::agrees(
            found.as_ref(),
            |row, col| ax.get(row, col),
            n,
            verify::largest(below.values().map(Scalar::abs)),
        )
    }
}

impl Driver for Gehrd {
    const DIMENSIONS: &[&str] = &["n"];

    fn check(x: &Source) -> Checked<Self> {
        let a = x.square()?;
        ensure(1 <= x.ilo && x.ilo <= x.ihi && x.ihi <= x.n)?;
        let active = x.ilo as usize - 1..x.ihi as usize;
        if active.len() < 2 {
            Err(Reason::Empty)
        } else {
            Ok(Self {
                a,
                tau: x.vector(Array::Tau, a.rows() - 1),
                active,
            })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    /// As in a pivoted QR, the CPU's time goes to a product of the rest of the matrix with each
    /// reflector.
    fn effort(&self) -> Effort {
        let n = self.active.len() as f64;
        Effort::of(Algorithm::PivotedQr, n * n * n, n).cpu_only()
            + Effort::product(n * n, 3.0 * n)
                .gpu_only()
                .delayed(COLUMN_SECONDS * n)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.a.rows())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = steps.load(self.a, ValueCheck::WellScaled)?;
        let target = steps.target(update(self.a))?;
        let n = a.rows();
        let high = self.active.end;
        let precision = a.precision();
        let x = steps.probes(precision, n)?;
        let width = PANEL.min(steps.limits().panel.unwrap_or(n));
        let ax = steps.product(Op::Plain, a, x)?;
        let ones = steps.load_values(precision, width, 1, |_, _| Scalar::ONE)?;
        let mut new = |rows, cols| steps.scratch(precision, rows, cols);
        let panel = Panel {
            v: new(high, width)?,
            wy: new(2 * high, width)?,
            small: new(width, n)?,
            ones,
        };
        let tau = new(n - 1, 1)?;
        steps.zero(tau);
        for cols in ranges(self.reduced(), width) {
            panel.reduce(steps, a.corner(high, n), tau, cols);
            steps.flush()?;
        }
        self.verify(steps, a, tau, x, ax)?;
        steps.store(a, &target);
        Ok(vec![Output::Values(self.tau, steps.fetch(tau)?)])
    }
}
