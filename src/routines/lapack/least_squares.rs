//! gels, gelsd and gelss. All work on the QR of A, or of Aᴴ if A is wide. The last two take the SVD of R if they must.

use super::qr::Qr;
use super::triangular::solve_effort;
use super::{qr, svd, verify};
use crate::caller::{Integers, Output, Outputs};
use crate::cost::Effort;
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Block, Op, Operand, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, check_pivot_sizes, degenerate_unless, noise, read, replace, sides, update, values_for, write,
};
use crate::scalar::Scalar;
use crate::transfer::ValueCheck;

/// Singular values that are zero to rounding error count as zero if the next is this many times that error.
const CLEAR_GAP: f64 = 1e3;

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
        Ok(Self { op, a: x.general()?, b: x.right_sides(x.m.max(x.n))? })
    }

    fn right_sides(&self) -> OnHost {
        self.b.corner(self.op.orient(self.a.rows(), self.a.cols()).0, self.b.cols())
    }

    fn effort(&self) -> Effort {
        let ((long, short), nrhs) = (sides(self.a), self.b.cols());
        qr::factor_effort(self.a) + qr::apply_effort(long, short, nrhs) + solve_effort(self.b.corner(short, nrhs), 1)
    }

    /// Queues the solution for B, unless `invert` declines the factored matrix. Returns the tall matrix's factors,
    /// which are still to be verified, and what else `invert` has found.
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
        let (r, top) = (a.corner(short, short).with_part(Part::Upper), c.corner(short, c.cols()));
        let apply_q = |op| Factor::Ormqr { side: Side::Left, op, a, tau, c };
        if self.op == svd::to_tall(self.a) {
            // Least squares. The rows below the solution keep the residual's norm.
            steps.factor(apply_q(Op::Adjoint));
            inverse.apply(steps, Op::Plain, r, top)?;
        } else {
            // Least norm.
            inverse.apply(steps, Op::Adjoint, r, top)?;
            steps.zero(c.block(&Block::new(short..long, 0..c.cols())));
            steps.factor(apply_q(Op::Plain));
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
        [update(self.0.a), read(self.0.right_sides()), replace(self.0.b)]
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
        let (tall, _) =
            self.0.solve(steps, |steps, factored| steps.check_pivots(factored).map(|_| (Inverse::Triangle, ())))?;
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
    /// For a B that is only read. Returns what LAPACK would leave in its array, the singular values and the rank.
    pub(super) fn solve_apart(
        steps: &mut Steps,
        [a, b, s]: [OnHost; 3],
        rcond: f64,
        rank: Integers,
    ) -> Result<(OnGpu, Vec<f64>, usize)> {
        let this = Self { system: System { op: Op::Plain, a, b }, s, rcond, rank, vectors: None };
        let (c, qr, spectrum) = this.system.solve_on_device(steps, |steps, factored| this.invert(steps, factored))?;
        qr.verify(steps).map(|()| (c, spectrum.values, spectrum.rank))
    }

    /// The share of the largest singular value up to which one counts as zero.
    fn cutoff(&self) -> f64 {
        if self.rcond < 0.0 { self.s.precision().epsilon() } else { self.rcond }
    }

    /// Declines if rounding errors could move a value across the cut-off. A cut-off of about the roundoff, which is the
    /// usual one, lies among those errors. Values of that size then count as zero if they are far below the others, and
    /// no column is so small as to account for them. A caller who gives no cut-off gets the CPU's own rounding errors.
    fn rank(&self, steps: &mut Steps, factored: OnGpu, values: &mut [f64]) -> Result<usize> {
        let (precision, n) = (self.s.precision(), values.len());
        let (cutoff, error) = (self.cutoff() * values[0], noise(precision, n) * values[0]);
        let rank = values.partition_point(|&value| value > cutoff + error);
        degenerate_unless(rank > 0 && !cutoff.is_nan())?;
        if rank < n && values[rank] >= cutoff - error {
            let is_roundoff = (precision.epsilon() / 2.0 * values[0]..=2.0 * error).contains(&cutoff);
            degenerate_unless(
                is_roundoff && self.rcond > 0.0 && values[rank] <= error && values[rank - 1] > CLEAR_GAP * error,
            )?;
            let x = steps.probes(factored.precision(), n)?;
            steps.launch(Kernel::multiply(Op::Adjoint, false, factored.corner(n, n).with_part(Part::Upper), x, x));
            let lengths = steps.fetch(x)?;
            let length = |col| verify::largest((0..verify::PROBES).map(|probe| lengths.get(col, probe).abs()));
            degenerate_unless((0..n).map(length).all(|length| length == 0.0 || length > CLEAR_GAP.sqrt() * error))?;
            values[rank..].iter_mut().for_each(|value| *value = value.min(cutoff));
        }
        Ok(rank)
    }

    fn invert(&self, steps: &mut Steps, factored: OnGpu) -> Result<(Inverse, Spectrum)> {
        // The least singular value is no larger than any pivot, and the largest no smaller.
        let pivots = steps.fetch_diagonal(factored)?;
        let floor =
            (self.cutoff() + noise(factored.precision(), pivots.len())) * verify::largest(pivots.iter().copied());
        if self.vectors.is_none() && pivots.iter().all(|&pivot| pivot > floor) {
            let r = steps.r_factor(factored)?;
            let mut values = svd::singular_values(steps, r)?;
            if self.rank(steps, factored, &mut values)? == values.len() {
                return Ok((Inverse::Triangle, Spectrum { rank: values.len(), values, vectors: None }));
            }
        }
        let r = steps.r_factor(factored)?;
        let (u, mut values, vh) = svd::decompose(steps, r, check_pivot_sizes(r.precision(), &pivots).is_err())?;
        let (rank, vectors) = (self.rank(steps, factored, &mut values)?, Some((u, vh)));
        if rank == values.len() {
            return Ok((Inverse::Triangle, Spectrum { values, rank, vectors }));
        }
        let by = steps.load_values(r.precision(), rank, 1, |at, _| Scalar::real(values[at].recip()))?;
        let scaled = steps.copy_of(Op::Plain, u.columns(0..rank))?;
        steps.launch(Kernel::ScaleColumns { a: scaled, by });
        Ok((Inverse::Truncated(scaled, vh.cut(Side::Left, 0..rank)), Spectrum { values, rank, vectors }))
    }
}

impl Driver for Gelsd {
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        let system = System::check(x, Op::Plain)?;
        let (a, short) = (system.a, sides(system.a).1);
        Ok(Self {
            system,
            s: x.reals(Array::S, short),
            rcond: x.real(Array::Rcond),
            rank: x.integers(Array::Rank, 1),
            vectors: (x.name.family == "gelss").then(|| a.corner(short, a.cols())),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        let System { a, b, .. } = self.system;
        [read(a), read(self.system.right_sides()), replace(b), write(self.s)]
            .into_iter()
            .chain(self.vectors.map(replace))
    }

    fn effort(&self) -> Effort {
        self.system.effort() + svd::square_effort(self.s.rows(), self.vectors.is_some())
    }

    /// gelsd's documented bound depends on `ilaenv`, so only the query's answer counts.
    fn enough_work(&self) -> Option<usize> {
        let ((long, short), nrhs) = (sides(self.system.a), self.system.b.cols());
        let gelss = if self.system.a.precision().is_complex() {
            2 * short + long.max(nrhs)
        } else {
            3 * short + long.max(nrhs).max(2 * short)
        };
        Some(if self.vectors.is_some() { gelss } else { usize::MAX })
    }

    fn destroyed(&self) -> Option<OnHost> {
        self.vectors.is_none().then_some(self.system.a)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (qr, Spectrum { values, rank, vectors }) =
            self.system.solve(steps, |steps, factored| self.invert(steps, factored))?;
        qr.verify(steps)?;
        if let Some((host, (u, vh))) = self.vectors.zip(vectors) {
            let rows = match svd::to_tall(self.system.a) {
                Op::Plain => vh,
                _ => svd::expand(steps, qr, u, u.cols()).and_then(|long| steps.copy_of(Op::Adjoint, long))?,
            };
            let target = steps.target(replace(host))?;
            steps.store(rows, &target);
        }
        Ok(vec![values_for(self.s, &values)?, Output::Integers(self.rank, vec![rank as i64])])
    }
}
