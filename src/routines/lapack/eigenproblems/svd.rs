//! gesdd and gesvd. A wide matrix is transposed and a tall one reduced by QR, so the kernel sees a
//! square one. Every job with vectors runs the same kernel, and so gives the same vectors.

use super::traces::Traces;
use super::{graded, polar};
use crate::cost::{Algorithm, Effort, Reason};
use crate::device::{Factor, Result};
use crate::matrix::scalar::{Precision, Scalar};
use crate::matrix::{Access, Op, Operand, Side};
use crate::routines::arguments::Array;
use crate::routines::convention::{self, Convention};
use crate::routines::driver::Driver;
use crate::routines::lapack::orthogonal::qr::{self, Qr};
use crate::routines::lapack::verify;
use crate::routines::source::{Checked, Source, ensure};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, descending, read, replace, sides, values_for, write,
};
use crate::transfer::ValueCheck;
use crate::transfer::caller::Outputs;

/// From this order, a call that emulates doubles takes our own method, which is nearly all large
/// products.
const LEAST_EMULATED: usize = 2048;

/// The operation that leaves `a` with no more columns than rows.
pub(crate) fn to_tall(a: OnHost) -> Op {
    if a.rows() >= a.cols() {
        Op::Plain
    } else {
        Op::Adjoint
    }
}

pub(crate) fn square_effort(order: usize, vectors: bool) -> Effort {
    let n = order as f64;
    let stage = |algorithm| Effort::of(algorithm, n * n * n, n);
    stage(Algorithm::SingularValues)
        + stage(Algorithm::SingularVectors).when(vectors)
        + verify::effort()
}

/// Whether a triangle with these `pivots` is so close to singular that cuSOLVER would probably
/// decline it.
pub(crate) fn seems_singular(precision: Precision, pivots: &[f64]) -> bool {
    let largest = verify::largest(pivots.iter().copied());
    let floor = pivots.len() as f64 * precision.epsilon() * largest;
    pivots.iter().any(|&pivot| pivot <= floor)
}

/// By cuSOLVER, which takes fewer steps, or else by our own method.
fn unverified(
    steps: &mut Steps,
    a: OnGpu,
    vectors: Option<(OnGpu, OnGpu)>,
    seems_singular: bool,
) -> Result<Vec<f64>> {
    let is_emulated = steps.emulation().is_some() && a.rows() >= LEAST_EMULATED;
    if !seems_singular && !is_emulated {
        let s = steps.scratch(a.precision().real(), a.rows(), 1)?;
        let info = steps.scratch_integers(1)?;
        steps.factor(Factor::Svd {
            a,
            s,
            vectors,
            info,
        });
        if steps.fetch_integers(info)? == [0] {
            return steps.fetch_spectrum(s, descending);
        }
    }
    polar::svd(steps, a, vectors)
}

/// Of the square matrix `a`, which is destroyed.
pub(crate) fn singular_values(
    steps: &mut Steps,
    a: OnGpu,
    seems_singular: bool,
) -> Result<Vec<f64>> {
    let traces = Traces::for_singular_values(steps, a)?;
    let values = unverified(steps, a, None, seems_singular)?;
    traces
        .verify(values.iter().copied().map(Scalar::real), values[0])
        .map(|()| values)
}

/// Likewise, with U and Vᴴ.
pub(crate) fn decompose(
    steps: &mut Steps,
    a: OnGpu,
    seems_singular: bool,
) -> Result<(OnGpu, Vec<f64>, OnGpu)> {
    let u = steps.like(Op::Plain, a)?;
    let vh = steps.like(Op::Plain, a)?;
    let x = steps.probes(a.precision(), a.cols())?;
    let ax = steps.product(Op::Plain, a, x)?;
    let values = unverified(steps, a, Some((u, vh)), seems_singular)?;
    let vh_x = steps.product(Op::Plain, vh, x)?;
    steps.verify_spectral(ax, u, &values, vh_x)?;
    steps.verify_orthonormal(Op::Plain, u)?;
    steps
        .verify_orthonormal(Op::Adjoint, vh)
        .map(|()| (u, values, vh))
}

pub struct Svd {
    a: OnHost,
    s: OnHost,
    /// Where U and Vᴴ go, which may be A's own array.
    u: Option<Operand>,
    vt: Option<Operand>,
    /// The CPU routine uses the QR iteration.
    rotates: bool,
    enough_work: usize,
}

/// gesdd's one job as gesvd's two.
fn jobs(x: &Source) -> (u8, u8) {
    match (x.name.family, x.jobz.to_ascii_uppercase()) {
        ("gesvd", _) => (x.jobu.to_ascii_uppercase(), x.jobvt.to_ascii_uppercase()),
        (_, b'O') if x.m >= x.n => (b'O', b'A'),
        (_, b'O') => (b'A', b'O'),
        (_, job) => (job, job),
    }
}

fn documented_work(x: &Source, long: usize, short: usize) -> usize {
    let square = short * short;
    let (real, complex) = match (x.name.family, x.jobz.to_ascii_uppercase()) {
        ("gesvd", _) => ((3 * short + long).max(5 * short), 2 * short + long),
        (_, b'N') => (3 * short + long.max(7 * short), 2 * short + long),
        (_, b'O') => (
            3 * short + long.max(5 * square + 4 * short),
            2 * square + 2 * short + long,
        ),
        (_, b'S') => (4 * square + 7 * short, square + 3 * short),
        _ => (4 * square + 6 * short + long, square + 2 * short + long),
    };
    if x.is_complex() { complex } else { real }
}

impl Svd {
    /// With U and Vᴴ in arrays of their own.
    pub(crate) fn new(a: OnHost, s: OnHost, vectors: Option<[OnHost; 2]>) -> Self {
        let [u, vt] = [0, 1].map(|at| vectors.map(|vectors| write(vectors[at])));
        Self {
            a,
            s,
            u,
            vt,
            rotates: false,
            enough_work: 0,
        }
    }

    /// The vectors along A's longer side, and those along its shorter.
    fn long_and_short(&self) -> (Option<Operand>, Option<Operand>) {
        to_tall(self.a).orient(self.u, self.vt)
    }

    /// How many vectors of the longer side are wanted.
    fn long_vectors(&self) -> usize {
        self.long_and_short()
            .0
            .map_or(0, |vectors| sides(vectors.matrix).1)
    }
}

/// So many of a tall matrix's left vectors: Q diag(`small`, I).
pub(crate) fn expand(steps: &mut Steps, qr: Qr, small: OnGpu, count: usize) -> Result<OnGpu> {
    let Qr {
        factors: a, tau, ..
    } = qr;
    let c = steps.identity(a.precision(), a.rows(), count)?;
    steps.copy(Op::Plain, small, c.corner(small.rows(), small.cols()));
    steps.ormqr(Side::Left, Op::Plain, a, tau, c)?;
    steps.verify_orthonormal(Op::Plain, c).map(|()| c)
}

impl Driver for Svd {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        let a = x.general()?;
        let (jobu, jobvt) = jobs(x);
        let m = a.rows();
        let n = a.cols();
        let (long, short) = sides(a);
        ensure(x.ldu >= 1 && x.ldvt >= 1 && (jobu, jobvt) != (b'O', b'O'))?;
        let place = |job, array, ld, all, some: (usize, usize)| match job {
            b'N' => Ok(None),
            b'O' => Ok(Some(replace(a.corner(some.0, some.1)))),
            b'S' => x.matrix(array, some, ld).map(write).map(Some),
            b'A' => x.matrix(array, (all, all), ld).map(write).map(Some),
            _ => Err(Reason::Invalid),
        };
        let u = place(jobu, Array::U, x.ldu, m, (m, short))?;
        let vt = place(jobvt, Array::Vt, x.ldvt, n, (short, n))?;
        Ok(Self {
            a,
            s: x.reals(Array::S, short),
            u,
            vt,
            rotates: x.name.family == "gesvd",
            enough_work: documented_work(x, long, short),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [Some(read(self.a)), Some(write(self.s)), self.u, self.vt]
            .into_iter()
            .flatten()
    }

    fn effort(&self) -> Effort {
        let (long, short) = sides(self.a);
        let reduction =
            qr::factor_effort(self.a) + qr::apply_effort(long, short, self.long_vectors());
        let matrices = self.u.iter().chain(&self.vt).count();
        square_effort(short, matrices > 0)
            + Effort::rotations(short as f64, matrices as f64).when(self.rotates)
            + reduction.when(long > short)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.enough_work)
    }

    /// A real gesvd that fails to converge leaves a superdiagonal after the first.
    fn work_results(&self) -> usize {
        self.s.rows()
    }

    fn destroyed(&self) -> Option<OnHost> {
        self.u
            .iter()
            .chain(&self.vt)
            .all(|vectors| vectors.access != Access::Replace)
            .then_some(self.a)
    }

    fn convention(x: &Source) -> Option<Convention> {
        let svd = Self::check(x).ok()?;
        svd.u.or(svd.vt)?;
        // With less workspace the CPU routine might leave by a jump, which would leak the image.
        let needs_image = svd.vt.is_none() && x.lwork >= svd.enough_work as i64;
        Some(Convention::Singular {
            values: svd.s,
            u: svd.u.map(|u| u.matrix),
            vt: svd.vt.map(|vt| vt.matrix),
            image: x
                .memory
                .filter(|_| needs_image)
                .map(|memory| convention::weighted_sum(memory.view(svd.a))),
        })
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        graded::check_general(steps.view(self.a))?;
        let op = to_tall(self.a);
        let loaded = steps.load(self.a, ValueCheck::WellScaled)?;
        let (long, short) = self.long_and_short();
        let long = long.map(|operand| steps.target(operand)).transpose()?;
        let short = short.map(|operand| steps.target(operand)).transpose()?;
        let tall = steps.under(op, loaded)?;
        let qr = (tall.rows() > tall.cols())
            .then(|| Qr::factor(steps, tall))
            .transpose()?;
        let a = match qr {
            Some(qr) => qr.verify(steps).and_then(|()| steps.r_factor(tall))?,
            None => tall,
        };
        let is_singular = qr.is_some() && seems_singular(a.precision(), &steps.fetch_diagonal(a)?);
        if self.u.or(self.vt).is_none() {
            let values = singular_values(steps, a, is_singular)?;
            return Ok(vec![values_for(self.s, &values)?]);
        }
        let (left, values, right) = decompose(steps, a, is_singular)?;
        if let Some(target) = short {
            let right = steps.under(op, right)?;
            steps.store_strided(right, &target)?;
        }
        if let Some(target) = long {
            let left = qr.map_or(Ok(left), |qr| expand(steps, qr, left, self.long_vectors()))?;
            let left = steps.under(op, left)?;
            steps.store_strided(left, &target)?;
        }
        Ok(vec![values_for(self.s, &values)?])
    }
}
