//! The Level 3 BLAS. Each call is a [`Product`] or a [`Triangular`] operation, which cut themselves to
//! the shape, the memory and the number of devices.

mod factor;
mod families;
mod hybrid;
mod plan;
mod product;
mod schemes;
mod triangular;

pub use families::{Gemm, RankK, Symmetric, Triangle};

use super::arguments::Checked;
use super::{Call, Kind, Routine};
use crate::cost::Work;
use crate::cpu::Provider;
use crate::device::{Error, Result};
use crate::matrix::{Host, Operand};
use crate::name::Name;
use crate::scalar::Scalar;
use crate::transfer::Pipeline;
use product::Product;
use std::marker::PhantomData;
use triangular::Triangular;

pub type Symm = Symmetric<false>;
pub type Hemm = Symmetric<true>;
pub type Syrk = RankK<false, 1>;
pub type Herk = RankK<true, 1>;
pub type Syr2k = RankK<false, 2>;
pub type Her2k = RankK<true, 2>;
pub type Trmm = Triangle<false>;
pub type Trsm = Triangle<true>;

/// Every parameter of every routine. A routine reads those it has. `trans` is `transa` here.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments {
    pub name: Name,
    pub side: u8,
    pub uplo: u8,
    pub transa: u8,
    pub transb: u8,
    pub diag: u8,
    pub m: i64,
    pub n: i64,
    pub k: i64,
    pub alpha: Scalar,
    pub a: usize,
    pub lda: i64,
    pub b: usize,
    pub ldb: i64,
    pub beta: Scalar,
    pub c: usize,
    pub ldc: i64,
}

pub trait Family: Copy {
    /// The names of the dimensions, in the routine's own order.
    const SHAPE: &[&str];

    /// As [`Call::volume`].
    fn volume(x: &Arguments) -> u64;

    /// # Safety
    /// As for [`Call::check`].
    unsafe fn check(x: &Arguments) -> Checked<Task>;
}

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant)]
pub enum Task {
    Product(Product<Host>),
    Triangular(Triangular<Host>),
}

/// The arguments of a call to a routine of the family `F`.
#[derive(Clone, Copy)]
pub struct Request<F>(Arguments, PhantomData<F>);

impl Arguments {
    #[inline(always)]
    pub fn into_call<F: Family>(self) -> Request<F> {
        Request(self, PhantomData)
    }
}

impl<F: Family> Call for Request<F> {
    type Routine = Accepted;
    const KIND: Kind = Kind::Blas;

    fn name(&self) -> Name {
        self.0.name
    }

    fn shape(&self) -> impl IntoIterator<Item = (&'static str, i64)> {
        [("m", self.0.m), ("n", self.0.n), ("k", self.0.k)].into_iter().filter(|(name, _)| F::SHAPE.contains(name))
    }

    fn options(&self) -> impl IntoIterator<Item = (&'static str, u8)> {
        let updates = self.0.ldc != 0 && self.0.beta != Scalar::ZERO;
        [("side", self.0.side), ("update", if updates { b'C' } else { 0 })]
    }

    #[inline(always)]
    fn volume(&self) -> u64 {
        F::volume(&self.0)
    }

    #[inline(always)]
    fn bulk(&self) -> u64 {
        let precision = self.0.name.precision;
        self.volume().saturating_mul(precision.flops_per_term() as u64 >> u32::from(!precision.is_double()))
    }

    fn outline(&self) -> Option<[i64; 8]> {
        let Arguments { name, side, uplo, transa, transb, diag, m, n, k, alpha, lda, ldb, beta, ldc, .. } = self.0;
        let [no_alpha, no_beta] = [alpha, beta].map(|scalar| u8::from(scalar == Scalar::ZERO));
        let options = i64::from_ne_bytes([side, uplo, transa, transb, diag, no_alpha, no_beta, 0]);
        Some([name.index() as i64, options, m, n, k, lda, ldb, ldc])
    }

    unsafe fn check(&self, cpu: &Provider) -> Checked<Accepted> {
        // SAFETY: the caller's promise.
        unsafe { F::check(&self.0) }.map(|task| Accepted { name: self.0.name, volume: self.volume(), task, cpu: *cpu })
    }
}

/// A valid call.
#[derive(Clone, Copy)]
pub struct Accepted {
    name: Name,
    volume: u64,
    task: Task,
    cpu: Provider,
}

impl Routine for Accepted {
    fn work(&self) -> Work {
        match &self.task {
            Task::Product(product) => {
                Work::new(self.name, self.volume, product.effort(), product.operands()).tiled(product.shared_bytes())
            }
            Task::Triangular(task) => {
                Work::new(self.name, self.volume, task.effort(), task.operands()).tiled(task.a.matrix.stored_bytes())
            }
        }
    }

    fn operands(&self) -> Vec<Operand> {
        match &self.task {
            Task::Product(product) => product.operands().collect(),
            Task::Triangular(task) => task.operands().into(),
        }
    }

    fn split(&self, cpu_share: f64) -> Option<[Box<dyn Routine>; 2]> {
        hybrid::split(self, cpu_share)
    }

    /// A GPU raises no floating-point flag, so a call that may have overflowed or been invalid is left to the CPU.
    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        match &self.task {
            Task::Product(product) => product.run(pipeline),
            Task::Triangular(task) => task.run(pipeline),
        }?;
        pipeline.flush()?;
        match &self.task {
            _ if pipeline.results_are_finite() => Ok(()),
            Task::Product(product) if product.cannot_overflow(pipeline) => Ok(()),
            _ => Err(Error::ExtremeValues),
        }
    }
}

/// This device's share of `0..length`.
fn share_of(length: usize, pipeline: &Pipeline) -> std::ops::Range<usize> {
    let (share, count) = pipeline.share();
    length * share / count..length * (share + 1) / count
}
