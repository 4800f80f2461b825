//! geqrf, orgqr and ormqr, with their complex twins.

use crate::cost::{Algorithm, Effort};
use crate::cpu::{Provider, TallQr};
use crate::device::{Error, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Op, Operand, OwnedMatrix, Side, ranges};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::lapack::verify::{self, PROBES};
use crate::routines::source::{Checked, Source, ensure, side, sizes};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, allocated, blocked, read, replace, sides, update, write,
};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{CallerMemory, Output, Outputs};

/// ormqr takes about as long to launch for this many reflectors as the link takes to fill half of
/// the pinned slots.
const CHECK_PANEL: usize = 512;

/// Multiply-adds in the Householder QR of `a`.
pub(crate) fn terms(a: OnHost) -> f64 {
    let long = sides(a).0 as f64;
    let short = sides(a).1 as f64;
    short * short * (long - short / 3.0)
}

pub(crate) fn factor_effort(a: OnHost) -> Effort {
    Effort::of(Algorithm::Qr, terms(a), sides(a).1 as f64) + check_effort(sides(a).1)
}

/// For `count` reflectors of at most `length` elements, applied to `vectors` vectors.
fn reflect_effort(length: usize, count: usize, vectors: usize) -> Effort {
    let length = length as f64;
    let count = count as f64;
    Effort::of(
        Algorithm::ApplyQ,
        vectors as f64 * count * (2.0 * length - count),
        count,
    )
    .with_side(vectors as f64)
}

/// The same by ormqr.
pub(crate) fn apply_effort(length: usize, count: usize, vectors: usize) -> Effort {
    reflect_effort(length, count, vectors)
        .for_vectors(vectors as f64)
        .delayed(one_by_one(count))
        .when(vectors > 0)
}

/// In seconds. cuSOLVER's ormqr takes up to 128 reflectors one at a time.
fn one_by_one(count: usize) -> f64 {
    if count <= 128 {
        count as f64 * 9e-6
    } else {
        0.0
    }
}

/// For `count` reflectors. Past the first panel, the download hides the time of applying them.
fn check_effort(count: usize) -> Effort {
    verify::effort().delayed(one_by_one(count).max(count.min(CHECK_PANEL) as f64 * 0.6e-6))
}

/// A factorization on the device, with what it will be checked against.
#[derive(Clone, Copy)]
pub(crate) struct Qr {
    pub factors: OnGpu,
    pub tau: OnGpu,
    pub x: OnGpu,
    pub ax: OnGpu,
}

impl Qr {
    /// Factors `a` in place.
    pub fn factor(steps: &mut Steps, a: OnGpu) -> Result<Self> {
        let tau = steps.scratch(a.precision(), sides(a).1, 1)?;
        let x = steps.probes(a.precision(), a.cols())?;
        let ax = steps.product(Op::Plain, a, x)?;
        steps.geqrf(a, tau)?;
        Ok(Self {
            factors: a,
            tau,
            x,
            ax,
        })
    }

    /// Checks that A = Q R, and that Q keeps the lengths of vectors. The downloads that are queued
    /// run meanwhile.
    pub fn verify(&self, steps: &mut Steps) -> Result<()> {
        let a = self.factors;
        let m = self.factors.rows();
        let (long, k) = sides(self.factors);
        // R X, and beside it other probes with as many rows as Q.
        let start = |row, col: usize| {
            col.checked_sub(PROBES)
                .map_or(Scalar::ZERO, |col| verify::probe(row, col))
        };
        let c = steps.load_values(a.precision(), m, 2 * PROBES, start)?;
        steps.multiply_upper(a, self.x, c.corner(k, PROBES));
        apply_in_panels(steps, a, self.tau, c)?;
        let pivots = steps.copy_of(Op::Transpose, a.diagonal())?;
        let [found, ax, pivots] = steps.fetch_all([c, self.ax, pivots])?;
        let largest_pivot = verify::largest(pivots.values().map(Scalar::abs));
        verify::agrees(
            found.as_ref().columns(0..PROBES),
            |row, col| ax.get(row, col),
            long,
            largest_pivot,
        )?;
        let square = |value: Scalar| (value * value.conjugate()).re;
        let gain = |col| {
            (0..m)
                .map(|row| square(found.get(row, col)) - square(start(row, col)))
                .sum::<f64>()
        };
        let allowed = verify::tolerance(a.precision(), long) * (m as f64).sqrt();
        verify::passes((PROBES..2 * PROBES).all(|col| gain(col).abs() <= allowed))
    }

    /// Likewise, and returns tau as an output.
    pub fn verify_for(&self, steps: &mut Steps, tau: OnHost) -> Result<Outputs> {
        let queued = steps.download(self.tau, ValueCheck::Finite)?;
        self.verify(steps)?;
        Ok(vec![Output::Values(tau, steps.release(queued)?)])
    }
}

/// Checks that Q Qᴴ X = X. cuSOLVER's reflector for a tiny column need not be one, which a residual
/// does not show.
pub(crate) fn verify_unitary(steps: &mut Steps, reflectors: OnGpu, tau: OnGpu) -> Result<()> {
    let x = steps.probes(reflectors.precision(), reflectors.rows())?;
    for op in [Op::Adjoint, Op::Plain] {
        steps.ormqr(Side::Left, op, reflectors, tau, x)?;
    }
    verify::agrees(
        steps.fetch(x)?.as_ref(),
        verify::probe,
        reflectors.rows(),
        0.0,
    )
}

/// `c = Q c`, in several kernels so that downloads can be queued between them. Each works on a copy
/// of its reflectors, since an ormqr may change them and put them back.
fn apply_in_panels(steps: &mut Steps, reflectors: OnGpu, tau: OnGpu, c: OnGpu) -> Result<()> {
    let m = reflectors.rows();
    let k = tau.rows();
    let width = k.div_ceil(k.div_ceil(CHECK_PANEL));
    let panel = steps.scratch(c.precision(), m, width)?;
    for cols in ranges(0..k, width).rev() {
        let a = panel.corner(m - cols.start, cols.len());
        let c = c.cut(Side::Left, cols.start..m);
        steps.copy(
            Op::Plain,
            reflectors.block(&Block::new(cols.start..m, cols.clone())),
            a,
        );
        steps.ormqr(Side::Left, Op::Plain, a, tau.cut(Side::Left, cols), c)?;
    }
    Ok(())
}

pub struct Geqrf {
    pub(crate) a: OnHost,
    pub(crate) tau: OnHost,
}

impl Driver for Geqrf {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        x.general().map(|a| Self {
            a,
            tau: x.vector(Array::Tau, sides(a).1),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a), write(self.tau)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.a)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.a.cols())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = steps.load(self.a, ValueCheck::WellScaled)?;
        let target = steps.target(update(self.a))?;
        let qr = Qr::factor(steps, a)?;
        steps.store_strided(a, &target)?;
        qr.verify_for(steps, self.tau)
    }

    fn run_in_place(&self, cpu: &Provider, memory: &mut CallerMemory) -> Result<Outputs> {
        let tall = TallQr::new(cpu, self.a.shape()).ok_or(Error::Unsupported)?;
        let a = memory.view_mut(self.a);
        let tau = blocked(cpu, 0, || tall.factor(a))?;
        Ok(vec![Output::Values(self.tau, tau)])
    }
}

/// For forming `q` from `count` reflectors.
pub(crate) fn form_effort(q: OnHost, count: usize) -> Effort {
    // A reflector meets only the columns from its own on.
    let on_gpu = reflect_effort(q.rows(), count, q.cols() - count / 2).gpu_only();
    // The CPU takes the steps of a QR backwards, and applies the reflectors to any more columns.
    let more_columns = reflect_effort(q.rows(), count, q.cols() - count).when(q.cols() > count);
    let on_cpu = Effort::of(Algorithm::Qr, terms(q.columns(0..count)), count as f64) + more_columns;
    on_gpu + on_cpu.cpu_only() + check_effort(count)
}

/// Checks that Q X is what the `reflectors` make of X.
pub(crate) fn verify_formed(
    steps: &mut Steps,
    q: OnGpu,
    reflectors: OnGpu,
    tau: OnGpu,
) -> Result<()> {
    let padded = |row, col| {
        if row < q.cols() {
            verify::probe(row, col)
        } else {
            Scalar::ZERO
        }
    };
    let x = steps.load_values(q.precision(), q.rows(), PROBES, padded)?;
    let found = steps.product(Op::Plain, q, x.corner(q.cols(), PROBES))?;
    apply_in_panels(steps, reflectors, tau, x)?;
    let [found, expected] = steps.fetch_all([found, x])?;
    verify::agrees(
        found.as_ref(),
        |row, col| expected.get(row, col),
        q.rows(),
        1.0,
    )
}

pub struct Orgqr {
    pub(crate) q: Operand,
    pub(crate) reflectors: OnHost,
    pub(crate) tau: OnHost,
}

impl Driver for Orgqr {
    const DIMENSIONS: &[&str] = &["m", "n", "k"];

    fn check(x: &Source) -> Checked<Self> {
        let [m, n, k] = sizes([x.m, x.n, x.k])?;
        ensure(m >= n && n >= k)?;
        x.general().map(|q| Self {
            q: replace(q),
            reflectors: q.columns(0..k),
            tau: x.vector(Array::Tau, k),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.reflectors), read(self.tau), self.q]
    }

    fn effort(&self) -> Effort {
        form_effort(self.q.matrix, self.tau.rows())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.q.matrix.cols())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = steps.like(Op::Plain, self.q.matrix)?;
        let k = self.tau.rows();
        let reflectors = steps.load(self.reflectors, ValueCheck::Finite)?;
        let tau = steps.load(self.tau, ValueCheck::Finite)?;
        let target = steps.target(self.q)?;
        steps.copy(Op::Plain, reflectors, a.columns(0..k));
        steps.zero(a.columns(k..a.cols()));
        steps.orgqr(a, tau)?;
        steps.store_strided(a, &target)?;
        verify_formed(steps, a, reflectors, tau).map(|()| vec![])
    }

    fn run_in_place(&self, cpu: &Provider, memory: &mut CallerMemory) -> Result<Outputs> {
        let q = self.q.matrix;
        if self.tau.rows() < q.cols() {
            return Err(Error::Unsupported);
        }
        let tall = TallQr::new(cpu, q.shape()).ok_or(Error::Unsupported)?;
        let tau = allocated(OwnedMatrix::copy_of(memory.view(self.tau)))?;
        let q = memory.view_mut(q);
        blocked(cpu, 0, || tall.form_q(q, tau.as_ref()))?;
        Ok(vec![])
    }
}

pub struct Ormqr {
    side: Side,
    op: Op,
    reflectors: OnHost,
    tau: OnHost,
    c: OnHost,
}

impl Ormqr {
    /// How many vectors Q is applied to.
    fn vectors(&self) -> usize {
        if self.side == Side::Left {
            self.c.cols()
        } else {
            self.c.rows()
        }
    }
}

impl Driver for Ormqr {
    const DIMENSIONS: &[&str] = &["m", "n", "k"];

    fn check(x: &Source) -> Checked<Self> {
        let [m, n, k] = sizes([x.m, x.n, x.k])?;
        let side = side(x.side)?;
        let order = side.first(m, n).0;
        ensure(k <= order)?;
        let reflectors = x.matrix(Array::A, (order, k), x.lda)?;
        let c = x.matrix(Array::C, (m, n), x.ldc)?;
        Ok(Self {
            side,
            op: x.unitary_op()?,
            reflectors,
            tau: x.vector(Array::Tau, k),
            c,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.reflectors), read(self.tau), update(self.c)]
    }

    fn effort(&self) -> Effort {
        apply_effort(self.reflectors.rows(), self.tau.rows(), self.vectors())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.vectors())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = steps.load(self.reflectors, ValueCheck::Finite)?;
        let tau = steps.load(self.tau, ValueCheck::Finite)?;
        let c = steps.load(self.c, ValueCheck::Finite)?;
        let target = steps.target(update(self.c))?;
        steps.ormqr(self.side, self.op, a, tau, c)?;
        steps.store(c, &target);
        Ok(vec![])
    }
}
