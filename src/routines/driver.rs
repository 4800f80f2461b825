//! What each routine has to supply.

use super::arguments::{Arguments, INVALID, Layout};
use super::convention::Convention;
use super::source::{Checked, Source};
use super::steps::Steps;
use crate::cost::Effort;
use crate::cpu::Provider;
use crate::device::{Error, Feature, Result};
use crate::matrix::{Host, Matrix, Operand};
use crate::transfer::caller::{CallerMemory, CpuProduct, Outputs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Level 3.
    Blas,
    Level2,
    /// The BLAS and LAPACK calls that the CPU routine makes are calls in their own right.
    Lapack,
    /// R's own routines, which have no `info` as a rule.
    Linpack,
}

/// How a call's [bulk](Size::bulk) follows from its volume.
pub enum CpuCost {
    /// A Level 3 routine.
    Product,
    /// About that of an eigenproblem of the same volume.
    Full,
    /// It is nearly all products, so a real call costs this many times less. At least 4.
    Less(u64),
    /// A solve with given factors.
    Solve,
    /// A Level 2 routine.
    OnePass,
}

pub trait Driver: Sized + Send + Sync + 'static {
    const KIND: Kind = Kind::Lapack;
    /// What the device needs besides BLAS kernels.
    const NEEDS: Option<Feature> = Some(Feature::Solver);
    /// The names of the dimensions, in the routine's own order.
    const DIMENSIONS: &[&str];
    const CPU_COST: CpuCost = CpuCost::Full;
    /// It has a [`Self::run_on_cpu`], so the CPU routine's time says nothing of its effort.
    const IS_BLOCKED_ON_CPU: bool = false;
    /// It can work in panels on a matrix that is larger than the device's memory.
    const HAS_PANELS: bool = false;
    /// It does so little with its matrix that the GPU gains only if it has that already.
    const NEEDS_RESIDENCY: bool = matches!(Self::KIND, Kind::Level2);

    /// Refuses what the reference routine would refuse.
    fn check(source: &Source) -> Checked<Self>;

    fn operands(&self) -> impl IntoIterator<Item = Operand>;

    fn effort(&self) -> Effort;

    /// Queues the steps on the device. The call can still go to the CPU afterwards, so large
    /// results are written through the pipeline, which can take them back, and all others are
    /// returned.
    fn run(&self, steps: &mut Steps) -> Result<Outputs>;

    /// The `lwork` that the routine's documentation calls sufficient, if it takes one.
    fn enough_work(&self) -> Option<usize> {
        None
    }

    /// How many elements of `work` the routine's documentation gives a meaning on return. No more
    /// than [`Self::enough_work`].
    fn work_results(&self) -> usize {
        1
    }

    /// The input that the routine's documentation calls destroyed, unless a result takes its place.
    fn destroyed(&self) -> Option<Matrix<Host>> {
        None
    }

    /// Where a valid call leaves results that the CPU and the GPU would choose differently.
    fn convention(_source: &Source) -> Option<Convention> {
        None
    }

    /// Computes the call on the CPU, if there is a faster way than the CPU routine's.
    fn run_on_cpu(&self, _memory: &CallerMemory) -> Result<Outputs> {
        Err(Error::Unsupported)
    }

    /// Likewise, in the caller's own arrays. It writes nothing unless it succeeds.
    fn run_in_place(&self, _cpu: &Provider, _memory: &mut CallerMemory) -> Result<Outputs> {
        Err(Error::Unsupported)
    }

    /// For a call that can be divided among devices, the bytes that each of them needs.
    fn shared_bytes(&self) -> Option<f64> {
        None
    }

    /// Divides the call so that the CPU has about this share. Returns the GPU's part, and both
    /// parts as the CPU would compute them, the GPU's first.
    fn split(&self, _cpu_share: f64) -> Option<(Self, [CpuProduct; 2])> {
        None
    }

    /// The product of the dimensions, which `MIN_SIZE` is compared with.
    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        let m = if x.m == 0 { x.n } else { x.m };
        volume(m, x.n, m.min(x.n).max(x.k).max(x.nrhs))
    }

    /// For [`Size::strips`].
    #[inline(always)]
    fn strips(_x: &Arguments) -> Option<Strips> {
        None
    }

    /// The call that computes the transpose of the result from the transposes of the operands. Only
    /// a routine that CBLAS has needs this.
    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        x
    }
}

/// Negative dimensions count as huge, which sends them to be checked.
#[inline(always)]
pub fn volume(m: i64, n: i64, k: i64) -> u64 {
    (m as u64).saturating_mul(n as u64).saturating_mul(k as u64)
}

/// What can be told about a call in a nanosecond.
#[derive(Clone, Copy)]
pub struct Size {
    pub kind: Kind,
    pub volume: u64,
    /// A measure of the CPU's time. For the BLAS it counts operations in double precision, and for
    /// LAPACK it is the volume of an eigenproblem that takes about as long.
    pub bulk: u64,
    pub strips: Option<Strips>,
}

/// How to pass a small trsm or trmm that OpenBLAS would give to its threads, so that it does not.
#[derive(Clone, Copy)]
pub struct Strips {
    /// The vectors of B in each.
    pub width: usize,
    /// The call is faster that way if the library has this many threads.
    pub least_threads: usize,
}

impl Size {
    #[inline(always)]
    pub fn of<D: Driver>(x: &Arguments) -> Self {
        let whole = D::volume(x);
        let precision = x.name.precision;
        let weight = if precision.is_complex() { 4 } else { 1 };
        let operations = precision.flops_per_term() as u64 >> u32::from(!precision.is_double());
        let bulk = match D::CPU_COST {
            CpuCost::Product => whole.saturating_mul(operations),
            CpuCost::OnePass => volume(if x.m == 0 { x.n } else { x.m }, x.n, operations as i64),
            CpuCost::Full => whole,
            CpuCost::Less(times) => whole / (times / weight),
            // Reading the factors takes about as long as two more vectors.
            CpuCost::Solve => volume(x.n, x.n, x.nrhs.saturating_add(2)) / (8 / weight),
        };
        Self {
            kind: D::KIND,
            volume: whole,
            bulk,
            strips: D::strips(x),
        }
    }
}

impl Arguments {
    /// The same call in Fortran's order. A row-major matrix is its transpose in that order, so no
    /// data moves.
    #[inline(always)]
    pub fn column_major<D: Driver>(self) -> Self {
        match self.layout {
            Layout::ColumnMajor => self,
            Layout::RowMajor => Self {
                layout: Layout::ColumnMajor,
                ..D::transposed(self)
            },
            Layout::Invalid => Self {
                uplo: INVALID,
                transa: INVALID,
                ..self
            },
        }
    }
}
