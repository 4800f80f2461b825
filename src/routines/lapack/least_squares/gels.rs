//! gels, gelsd and gelss. All work on the QR of A, or of Aᴴ if A is wide. The last two take the SVD
//! of R if they must.

use super::rank::qr_roundoff;
use crate::cost::Effort;
use crate::cpu::Kernels;
use crate::device::{Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::lapack::eigenproblems::svd;
use crate::routines::lapack::linear_equations::triangular::solve_effort;
use crate::routines::lapack::orthogonal::qr::{self, Qr};
use crate::routines::lapack::verify;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, degenerate_unless, read, replace, sides, update, values_for, write,
};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{Integers, Output, Outputs};
use std::ops::RangeInclusive;

/// How to solve with R.
#[derive(Clone, Copy)]
enum Inverse {
    Triangle,
    /// By the singular vectors of the values that are kept: U Σ⁻¹ and Vᴴ.
    Truncated(OnGpu, OnGpu),
}

impl Inverse {
    /// `b = op(R)⁺ b`
    fn apply(self, steps: &mut Steps, op: Op, r: OnGpu, b: OnGpu) -> Result<()> {
        let Self::Truncated(u, vh) = self else {
            steps.launch(Kernel::solve(op, false, r, b));
            return Ok(());
        };
        let ((first, a), (second, c)) = match op {
            Op::Plain => ((Op::Adjoint, u), (Op::Adjoint, vh)),
            _ => ((Op::Plain, vh), (Op::Plain, u)),
        };
        let along = steps.product(first, a, b)?;
        steps.multiply(second, c, along, Scalar::ZERO, b);
        Ok(())
    }
}

/// `op(A) X = B`. B's array has as many rows as A's longer side.
struct System {
    op: Op,
    a: OnHost,
    b: OnHost,
}

impl System {
    fn check(x: &Source, op: Op) -> Checked<Self> {
        Ok(Self {
            op,
            a: x.general()?,
            b: x.right_sides(x.m.max(x.n))?,
        })
    }

    fn right_sides(&self) -> OnHost {
        self.b.corner(
            self.op.orient(self.a.rows(), self.a.cols()).0,
            self.b.cols(),
        )
    }

    fn effort(&self) -> Effort {
        let (long, short) = sides(self.a);
        let nrhs = self.b.cols();
        qr::factor_effort(self.a)
            + qr::apply_effort(long, short, nrhs)
            + solve_effort(self.b.corner(short, nrhs), 1)
    }

    /// Queues the solution for B, unless `invert` declines the factored matrix. Returns the tall
    /// matrix's factors, which are still to be verified, and what else `invert` has found.
    fn solve<T>(
        &self,
        steps: &mut Steps,
        invert: impl FnOnce(&mut Steps, OnGpu) -> Result<(Inverse, T)>,
    ) -> Result<(Qr, T)> {
        let target = steps.target(replace(self.b))?;
        let (c, qr, found) = self.solve_on_device(steps, invert)?;
        steps.store(c, &target);
        Ok((qr, found))
    }

    /// Likewise, but first returns what LAPACK would leave in B's array.
    fn solve_on_device<T>(
        &self,
        steps: &mut Steps,
        invert: impl FnOnce(&mut Steps, OnGpu) -> Result<(Inverse, T)>,
    ) -> Result<(OnGpu, Qr, T)> {
        let (long, short) = sides(self.a);
        let loaded = steps.load(self.a, ValueCheck::WellScaled)?;
        let mut c = steps.load(self.right_sides(), ValueCheck::WellScaled)?;
        if c.rows() < long {
            let given = c;
            c = steps.scratch(c.precision(), long, c.cols())?;
            steps.copy(Op::Plain, given, c.corner(short, c.cols()));
        }
        let a = steps.under(svd::to_tall(self.a), loaded)?;
        let qr @ Qr { tau, .. } = Qr::factor(steps, a)?;
        let (inverse, found) = invert(steps, a)?;
        let r = a.corner(short, short).with_part(Part::Upper);
        let top = c.corner(short, c.cols());
        if self.op == svd::to_tall(self.a) {
            // Least squares. The rows below the solution keep the residual's norm.
            steps.ormqr(Side::Left, Op::Adjoint, a, tau, c)?;
            inverse.apply(steps, Op::Plain, r, top)?;
        } else {
            // Least norm.
            inverse.apply(steps, Op::Adjoint, r, top)?;
            steps.zero(c.block(&Block::new(short..long, 0..c.cols())));
            steps.ormqr(Side::Left, Op::Plain, a, tau, c)?;
        }
        Ok((c, qr, found))
    }
}

pub struct Gels(System);

impl Driver for Gels {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        System::check(x, x.unitary_op()?).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [
            update(self.0.a),
            read(self.0.right_sides()),
            replace(self.0.b),
        ]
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
        let (tall, _) = self.0.solve(steps, |steps, factored| {
            steps
                .check_pivots(factored)
                .map(|_| (Inverse::Triangle, ()))
        })?;
        // The adjoint of Aᴴ's stored QR is A's LQ as gelqf stores it.
        let factors = steps.under(svd::to_tall(self.0.a), tall.factors)?;
        steps.store(factors, &target);
        tall.verify(steps).map(|()| vec![])
    }
}

/// And gelss.
pub struct Gelsd {
    system: System,
    s: OnHost,
    rcond: f64,
    rank: Integers,
    /// Those of the CPU routine, whose rank this must find.
    kernels: Kernels,
    /// Where gelss leaves the right singular vectors.
    vectors: Option<OnHost>,
}

/// R's singular values, and any vectors U and Vᴴ.
struct Spectrum {
    values: Vec<f64>,
    rank: usize,
    vectors: Option<(OnGpu, OnGpu)>,
}

impl Gelsd {
    /// For a B that is only read. Returns what LAPACK would leave in its array, the singular values
    /// and the rank.
    pub(crate) fn solve_apart(
        steps: &mut Steps,
        a: OnHost,
        b: OnHost,
        s: OnHost,
        rcond: f64,
        rank: Integers,
    ) -> Result<(OnGpu, Vec<f64>, usize)> {
        // The CPU library is not known here, so its errors are taken to be the largest.
        let kernels = Kernels::Reference;
        let this = Self {
            system: System {
                op: Op::Plain,
                a,
                b,
            },
            s,
            rcond,
            rank,
            kernels,
            vectors: None,
        };
        let (c, qr, spectrum) = this
            .system
            .solve_on_device(steps, |steps, factored| this.invert(steps, factored))?;
        qr.verify(steps)
            .map(|()| (c, spectrum.values, spectrum.rank))
    }

    /// The shares of the largest singular value between which rounding errors decide whether one
    /// counts as zero.
    ///
    /// For a negative `rcond`, LAPACK takes the roundoff as the cut-off, and gelsd also does for
    /// zero. That lies inside the range for a cut-off of zero.
    fn doubtful(&self) -> RangeInclusive<f64> {
        let (long, short) = sides(self.system.a);
        let error = qr_roundoff(self.s.precision(), long, short, self.kernels);
        let cutoff = self.rcond.max(0.0);
        cutoff - error..=cutoff + error
    }

    /// Declines if rounding errors could move a value across the cut-off.
    fn rank(&self, values: &[f64]) -> Result<usize> {
        let doubtful = self.doubtful();
        let rank = values.partition_point(|&value| value / values[0] > *doubtful.end());
        let is_clear = values
            .iter()
            .all(|&value| !doubtful.contains(&(value / values[0])));
        degenerate_unless(rank > 0 && is_clear && !self.rcond.is_nan())?;
        Ok(rank)
    }

    fn invert(&self, steps: &mut Steps, factored: OnGpu) -> Result<(Inverse, Spectrum)> {
        // The least singular value is no larger than any pivot, and the largest no smaller.
        let pivots = steps.fetch_diagonal(factored)?;
        let doubtful = self.doubtful();
        let floor = doubtful.end() * verify::largest(pivots.iter().copied());
        let may_have_full_rank = pivots.iter().all(|&pivot| pivot > floor);
        // If even zero is in doubt, no value can be dropped, and the SVD would be wasted.
        degenerate_unless(may_have_full_rank || !doubtful.contains(&0.0))?;
        let is_singular = svd::seems_singular(factored.precision(), &pivots);
        if self.vectors.is_none() && may_have_full_rank {
            let r = steps.r_factor(factored)?;
            let values = svd::singular_values(steps, r, is_singular)?;
            if self.rank(&values)? == values.len() {
                return Ok((
                    Inverse::Triangle,
                    Spectrum {
                        rank: values.len(),
                        values,
                        vectors: None,
                    },
                ));
            }
        }
        let r = steps.r_factor(factored)?;
        let (u, values, vh) = svd::decompose(steps, r, is_singular)?;
        let rank = self.rank(&values)?;
        let vectors = Some((u, vh));
        if rank == values.len() {
            return Ok((
                Inverse::Triangle,
                Spectrum {
                    values,
                    rank,
                    vectors,
                },
            ));
        }
        let by = steps.load_values(r.precision(), rank, 1, |at, _| {
            Scalar::real(values[at].recip())
        })?;
        let scaled = steps.copy_of(Op::Plain, u.columns(0..rank))?;
        steps.launch(Kernel::ScaleColumns { a: scaled, by });
        Ok((
            Inverse::Truncated(scaled, vh.cut(Side::Left, 0..rank)),
            Spectrum {
                values,
                rank,
                vectors,
            },
        ))
    }
}

impl Driver for Gelsd {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        let system = System::check(x, Op::Plain)?;
        let a = system.a;
        let short = sides(system.a).1;
        Ok(Self {
            system,
            s: x.reals(Array::S, short),
            rcond: x.real(Array::Rcond),
            rank: x.integers(Array::Rank, 1),
            kernels: x.cpu.kernels,
            vectors: (x.name.family == "gelss").then(|| a.corner(short, a.cols())),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        let System { a, b, .. } = self.system;
        [
            read(a),
            read(self.system.right_sides()),
            replace(b),
            write(self.s),
        ]
        .into_iter()
        .chain(self.vectors.map(replace))
    }

    fn effort(&self) -> Effort {
        self.system.effort() + svd::square_effort(self.s.rows(), self.vectors.is_some())
    }

    /// gelsd's documented bound depends on `ilaenv`, so only the query's answer counts.
    fn enough_work(&self) -> Option<usize> {
        let (long, short) = sides(self.system.a);
        let nrhs = self.system.b.cols();
        let gelss = if self.system.a.precision().is_complex() {
            2 * short + long.max(nrhs)
        } else {
            3 * short + long.max(nrhs).max(2 * short)
        };
        Some(if self.vectors.is_some() {
            gelss
        } else {
            usize::MAX
        })
    }

    fn destroyed(&self) -> Option<OnHost> {
        self.vectors.is_none().then_some(self.system.a)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (
            qr,
            Spectrum {
                values,
                rank,
                vectors,
            },
        ) = self
            .system
            .solve(steps, |steps, factored| self.invert(steps, factored))?;
        qr.verify(steps)?;
        if let Some((host, (u, vh))) = self.vectors.zip(vectors) {
            let rows = match svd::to_tall(self.system.a) {
                Op::Plain => vh,
                _ => svd::expand(steps, qr, u, u.cols())
                    .and_then(|long| steps.copy_of(Op::Adjoint, long))?,
            };
            let target = steps.target(replace(host))?;
            steps.store(rows, &target);
        }
        Ok(vec![
            values_for(self.s, &values)?,
            Output::Integers(self.rank, vec![rank as i64]),
        ])
    }
}
