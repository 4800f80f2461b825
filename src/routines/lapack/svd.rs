//! gesdd and gesvd. A wide matrix is transposed and a tall one reduced by QR, so the kernel sees a
//! square one. Every job with vectors runs the same kernel, and so gives the same vectors.

use super::arguments::{Source, ensure};
use super::qr::Qr;
use super::steps::{OnGpu, OnHost, deliver, descending, read, replace, sides, write};
use super::traces::Traces;
use super::{Driver, graded, qr, verify};
use crate::cost::{Algorithm, Effort, Reason};
use crate::device::{Factor, Result};
use crate::matrix::{Op, Operand, Side};
use crate::routines::arguments::Checked;
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};

/// The operation that leaves `a` with no more columns than rows.
pub fn to_tall(a: OnHost) -> Op {
    if a.rows() >= a.cols() { Op::Plain } else { Op::Adjoint }
}

pub fn square_effort(order: usize, vectors: bool) -> Effort {
    let n = order as f64;
    let stage = |algorithm| Effort::of(algorithm, n * n * n, n);
    stage(Algorithm::SingularValues) + stage(Algorithm::SingularVectors).when(vectors) + verify::effort()
}

/// Of the square matrix `a`, which is destroyed.
pub fn singular_values(pipeline: &mut Pipeline, a: OnGpu) -> Result<Vec<f64>> {
    let (traces, s) = (Traces::for_singular_values(pipeline, a)?, pipeline.scratch(a.precision().real(), a.rows(), 1)?);
    pipeline.factor(Factor::Svd { a, s, vectors: None });
    let values = pipeline.fetch_spectrum(s, descending)?;
    traces.verify(values.iter().copied().map(Scalar::real), values[0]).map(|()| values)
}

/// Likewise, with U and Vᴴ.
fn decompose(pipeline: &mut Pipeline, a: OnGpu) -> Result<(OnGpu, Vec<f64>, OnGpu)> {
    let (u, vh) = (pipeline.like(Op::Plain, a)?, pipeline.like(Op::Plain, a)?);
    let (s, x) = (pipeline.scratch(a.precision().real(), a.rows(), 1)?, pipeline.probes(a.precision(), a.cols())?);
    let ax = pipeline.product(Op::Plain, a, x)?;
    pipeline.factor(Factor::Svd { a, s, vectors: Some((u, vh)) });
    let (values, vh_x) = (pipeline.fetch_spectrum(s, descending)?, pipeline.product(Op::Plain, vh, x)?);
    pipeline.verify_spectral(ax, u, &values, vh_x)?;
    pipeline.verify_orthonormal(Op::Plain, u)?;
    pipeline.verify_orthonormal(Op::Adjoint, vh).map(|()| (u, values, vh))
}

pub struct Svd {
    a: OnHost,
    s: OnHost,
    /// Where U and Vᴴ go, which may be A's own array.
    u: Option<Operand>,
    vt: Option<Operand>,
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
        (_, b'O') => (3 * short + long.max(5 * square + 4 * short), 2 * square + 2 * short + long),
        (_, b'S') => (4 * square + 7 * short, square + 3 * short),
        _ => (4 * square + 6 * short + long, square + 2 * short + long),
    };
    if x.is_complex() { complex } else { real }
}

impl Svd {
    /// The vectors along A's longer side, and those along its shorter.
    fn long_and_short(&self) -> (Option<Operand>, Option<Operand>) {
        to_tall(self.a).orient(self.u, self.vt)
    }

    /// How many vectors of the longer side are wanted.
    fn long_vectors(&self) -> usize {
        self.long_and_short().0.map_or(0, |vectors| sides(vectors.matrix).1)
    }

    /// The tall matrix's left vectors: Q diag(`small`, I).
    fn expand(&self, pipeline: &mut Pipeline, small: OnGpu, qr: Qr) -> Result<OnGpu> {
        let Qr { factors: a, tau, .. } = qr;
        let c = pipeline.identity(a.precision(), a.rows(), self.long_vectors())?;
        pipeline.copy(Op::Plain, small, c.corner(small.rows(), small.cols()));
        pipeline.factor(Factor::Ormqr { side: Side::Left, op: Op::Plain, a, tau, c });
        pipeline.verify_orthonormal(Op::Plain, c).map(|()| c)
    }
}

impl Driver for Svd {
    const SHAPE: &[&str] = &["m", "n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (a, (jobu, jobvt)) = (x.general()?, jobs(x));
            let (m, n, (long, short)) = (a.rows(), a.cols(), sides(a));
            ensure(x.ldu >= 1 && x.ldvt >= 1 && (jobu, jobvt) != (b'O', b'O'))?;
            let place = |job, address, ld, all, some: (usize, usize)| match job {
                b'N' => Ok(None),
                b'O' => Ok(Some(replace(a.corner(some.0, some.1)))),
                b'S' => x.matrix(address, some, ld).map(write).map(Some),
                b'A' => x.matrix(address, (all, all), ld).map(write).map(Some),
                _ => Err(Reason::Invalid),
            };
            let (u, vt) = (place(jobu, x.u, x.ldu, m, (m, short))?, place(jobvt, x.vt, x.ldvt, n, (short, n))?);
            Ok(Self { a, s: x.reals(x.s, short), u, vt, enough_work: documented_work(x, long, short) })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [Some(read(self.a)), Some(write(self.s)), self.u, self.vt].into_iter().flatten()
    }

    fn effort(&self) -> Effort {
        let (long, short) = sides(self.a);
        let reduction = qr::factor_effort(self.a) + qr::apply_effort(long, short, self.long_vectors());
        square_effort(short, self.u.or(self.vt).is_some()) + reduction.when(long > short)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.enough_work)
    }

    fn destroyed(&self) -> Option<OnHost> {
        self.u.iter().chain(&self.vt).all(|vectors| vectors.matrix.address() != self.a.address()).then_some(self.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        graded::screen_general(self.a)?;
        let (op, loaded) = (to_tall(self.a), pipeline.load(self.a, Screen::WellScaled)?);
        let (long, short) = self.long_and_short();
        let long = long.map(|operand| pipeline.target(operand)).transpose()?;
        let short = short.map(|operand| pipeline.target(operand)).transpose()?;
        let tall = pipeline.under(op, loaded)?;
        let qr = (tall.rows() > tall.cols()).then(|| Qr::factor(pipeline, tall)).transpose()?;
        let a = match qr {
            Some(qr) => qr.verify(pipeline).and_then(|()| pipeline.r_factor(tall))?,
            None => tall,
        };
        if self.u.or(self.vt).is_none() {
            return singular_values(pipeline, a).map(|values| deliver(&values, self.s));
        }
        let (left, values, right) = decompose(pipeline, a)?;
        deliver(&values, self.s);
        if let Some(target) = short {
            let right = pipeline.under(op, right)?;
            pipeline.store(right, &target);
        }
        if let Some(target) = long {
            let left = qr.map_or(Ok(left), |qr| self.expand(pipeline, left, qr))?;
            let left = pipeline.under(op, left)?;
            pipeline.store(left, &target);
        }
        Ok(())
    }
}
