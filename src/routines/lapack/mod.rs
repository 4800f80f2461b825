//! LAPACK routines. Each is a [`Driver`]: it uploads once, keeps its intermediate results on the
//! device, and succeeds with `info` zero or not at all. Whatever else can happen (a singular or
//! non-finite matrix, a workspace query, an empty problem) is left to the CPU routine.

mod arguments;
mod cholesky;
mod condition;
mod definite;
mod geev;
mod geqp3;
mod graded;
mod least_squares;
mod linpack;
mod lu;
mod qr;
mod steps;
mod svd;
mod symmetric;
mod traces;
mod triangular;
mod verify;

pub use arguments::Arguments;
pub use cholesky::{Posv, Potrf, Potri, Potrs};
pub use condition::Condition;
pub use geev::Geev;
pub use geqp3::Geqp3;
pub use least_squares::{Gels, Gelsd};
pub use linpack::{Qrdc2, Qrls};
pub use lu::{Gesv, Getrf, Getri, Getrs};
pub use qr::{Geqrf, Orgqr, Ormqr};
pub use svd::Svd;
pub use symmetric::{Syev, Syevr, Sygvd};
pub use triangular::{Trtri, Trtrs};

use super::arguments::{Checked, volume};
use super::{Call, Kind, Routine};
use crate::cost::{Effort, Reason, Work};
use crate::cpu::Provider;
use crate::device::{Feature, Result};
use crate::matrix::{Host, Matrix, Operand};
use crate::name::Name;
use crate::scalar::Scalar;
use crate::transfer::Pipeline;
use arguments::{Integers, Source};
use std::marker::PhantomData;

/// How a call's [bulk](Call::bulk) follows from its dimensions.
pub enum Heft {
    Full,
    /// It is nearly all products, so a real call has this many times less than its volume. At least 4.
    Light(u64),
    /// A solve with given factors.
    Solve,
}

pub trait Driver: Sized + Sync {
    const KIND: Kind = Kind::Lapack;
    /// What the device needs besides BLAS kernels.
    const NEEDS: Option<Feature> = Some(Feature::Solver);
    /// The names of the dimensions, in the routine's own order.
    const SHAPE: &[&str];
    const HEFT: Heft = Heft::Full;

    /// # Safety
    /// As for [`Call::check`].
    unsafe fn check(source: &Source) -> Checked<Self>;

    fn operands(&self) -> impl IntoIterator<Item = Operand>;

    fn effort(&self) -> Effort;

    /// The `lwork` that the routine's documentation calls sufficient, if it takes one.
    fn enough_work(&self) -> Option<usize> {
        None
    }

    /// The input that the routine's documentation calls destroyed, unless a result takes its place.
    fn destroyed(&self) -> Option<Matrix<Host>> {
        None
    }

    /// The call can still go to the CPU after this, so it writes no input but through the pipeline.
    fn run(&self, pipeline: &mut Pipeline) -> Result<()>;

    /// Writes the outputs that are inputs too, and that the pipeline cannot take back. See [`Routine::conclude`].
    fn conclude(&self) {}

    /// See [`Routine::run_on_cpu`].
    fn run_on_cpu(&self) -> bool {
        false
    }
}

/// The arguments of a call to the driver `D`.
pub struct Request<D>(Arguments, PhantomData<D>);

impl<D> Clone for Request<D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D> Copy for Request<D> {}

impl Arguments {
    #[inline(always)]
    pub fn into_call<D: Driver>(self) -> Request<D> {
        Request(self, PhantomData)
    }
}

impl<D: Driver> Call for Request<D> {
    type Routine = Accepted<D>;
    const KIND: Kind = D::KIND;

    fn name(&self) -> Name {
        self.0.name
    }

    fn shape(&self) -> impl IntoIterator<Item = (&'static str, i64)> {
        let Arguments { m, n, k, nrhs, .. } = self.0;
        let all = [("m", m), ("n", n), ("k", k), ("nrhs", nrhs)];
        all.into_iter().filter(|(name, _)| D::SHAPE.contains(name))
    }

    fn options(&self) -> impl IntoIterator<Item = (&'static str, u8)> {
        let Arguments { side, jobz, jobu, jobvt, jobvr, .. } = self.0;
        [("side", side), ("jobz", jobz), ("jobu", jobu), ("jobvt", jobvt), ("jobvr", jobvr)]
    }

    #[inline(always)]
    fn volume(&self) -> u64 {
        let Arguments { m, n, k, nrhs, .. } = self.0;
        let m = if m == 0 { n } else { m };
        volume(m, n, m.min(n).max(k).max(nrhs))
    }

    #[inline(always)]
    fn bulk(&self) -> u64 {
        let weight = if self.0.name.precision.is_complex() { 4 } else { 1 };
        match D::HEFT {
            Heft::Full => self.volume(),
            Heft::Light(times) => self.volume() / (times / weight),
            // Reading the factors takes about as long as two more vectors.
            Heft::Solve => volume(self.0.n, self.0.n, self.0.nrhs.saturating_add(2)) / (8 / weight),
        }
    }

    unsafe fn check(&self, cpu: &Provider) -> Checked<Accepted<D>> {
        let source = Source { arguments: self.0, cpu: *cpu };
        if [source.lwork, source.lrwork, source.liwork].contains(&-1) {
            return Err(Reason::Query);
        }
        // SAFETY: the caller's promise. A routine with an `lwork` of at least 1 has that much `work`.
        let (driver, info, work) =
            unsafe { (D::check(&source)?, source.integers(source.info, 1), source.vector(source.work, 1)) };
        if driver.enough_work().is_some() && source.lwork < 1 {
            return Err(Reason::Invalid);
        }
        let info = (D::KIND == Kind::Lapack).then_some(info);
        Ok(Accepted { driver, name: source.name, volume: self.volume(), info, work, lwork: source.lwork as usize })
    }
}

/// A valid call.
pub struct Accepted<D> {
    driver: D,
    name: Name,
    volume: u64,
    info: Option<Integers>,
    work: Matrix<Host>,
    lwork: usize,
}

impl<D: Driver> Routine for Accepted<D> {
    fn work(&self) -> Work {
        let mut work = Work::new(self.name, self.volume, self.driver.effort(), self.driver.operands());
        work.needs_solver = D::NEEDS.is_some();
        work
    }

    fn operands(&self) -> Vec<Operand> {
        self.driver.operands().into_iter().collect()
    }

    /// LAPACK leaves the best workspace sizes in the work arrays, and so does its query. The best
    /// size is also enough, which spares us the exact minimum of each path through each routine.
    fn prepare(&self, query: &dyn Fn()) -> Checked<()> {
        let Some(enough) = self.driver.enough_work() else { return Ok(()) };
        query();
        if self.lwork >= enough.min(self.work.get(0, 0).re as usize) { Ok(()) } else { Err(Reason::Invalid) }
    }

    fn run_on_cpu(&self) -> bool {
        self.driver.run_on_cpu()
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        D::NEEDS.map_or(Ok(()), |feature| pipeline.require(feature, self.name.precision))?;
        self.driver.run(pipeline)?;
        pipeline.flush()?;
        self.info.inspect(|info| info.write([0]));
        Ok(())
    }

    fn conclude(&self) {
        self.driver.conclude();
        // Left whole, such an input would hide a program's reuse of it until a smaller call ran on the CPU.
        if let Some(a) = self.driver.destroyed() {
            // SAFETY: the routine may write all of it, and the device is done with it.
            (0..a.rows().min(a.cols())).for_each(|at| unsafe { a.set(at, at, Scalar::ZERO) });
        }
    }
}
