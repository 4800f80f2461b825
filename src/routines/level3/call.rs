//! The driver of every Level 3 routine.

use super::product::{Product, Term};
use super::triangular::Triangular;
use crate::cost::Effort;
use crate::cpu::Provider;
use crate::device::{Error, Feature, Result};
use crate::matrix::{Host, Operand};
use crate::routines::arguments::Arguments;
use crate::routines::driver::{CpuCost, Driver, Kind, Strips};
use crate::routines::source::{Checked, Source};
use crate::routines::steps::Steps;
use crate::transfer::caller::{CpuProduct, Outputs};
use std::marker::PhantomData;

/// What differs between the routines. The items are as in [`Driver`].
pub trait Family: Copy + Send + Sync + 'static {
    const DIMENSIONS: &[&str];
    /// Whether `CPU_RATIO` applies.
    const SPLITS: bool = false;

    fn volume(x: &Arguments) -> u64;

    #[inline(always)]
    fn strips(_x: &Arguments) -> Option<Strips> {
        None
    }

    fn transposed(x: Arguments) -> Arguments;

    fn check(x: &Source) -> Checked<Task>;
}

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant)]
pub enum Task {
    Product(Product<Host>),
    Triangular(Triangular<Host>),
}

#[derive(Clone, Copy)]
pub struct Call<F> {
    task: Task,
    cpu: Provider,
    family: PhantomData<F>,
}

impl<F: Family> Driver for Call<F> {
    const KIND: Kind = Kind::Blas;
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = F::DIMENSIONS;
    const CPU_COST: CpuCost = CpuCost::Product;

    fn check(x: &Source) -> Checked<Self> {
        F::check(x).map(|task| Self {
            task,
            cpu: *x.cpu,
            family: PhantomData,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        match &self.task {
            Task::Product(product) => product.operands().collect::<Vec<_>>(),
            Task::Triangular(task) => task.operands().into(),
        }
    }

    fn effort(&self) -> Effort {
        match &self.task {
            Task::Product(product) => product.effort(),
            Task::Triangular(task) => task.effort(),
        }
    }

    /// A GPU raises no floating-point flag, so a call that may have overflowed or been invalid is
    /// left to the CPU.
    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        match &self.task {
            // An emulated product's check takes what is not finite for a breakdown.
            Task::Product(product) => match product.run(steps).and_then(|()| steps.flush()) {
                Err(Error::Degenerate) => Err(Error::ExtremeValues),
                result => result,
            },
            Task::Triangular(task) => task.run(steps).and_then(|()| steps.flush()),
        }?;
        match &self.task {
            _ if steps.results_are_finite() => Ok(vec![]),
            Task::Product(product) if product.cannot_overflow(steps) => Ok(vec![]),
            _ => Err(Error::ExtremeValues),
        }
    }

    fn shared_bytes(&self) -> Option<f64> {
        Some(match &self.task {
            Task::Product(product) => product.shared_bytes(),
            Task::Triangular(task) => task.a.matrix.stored_bytes(),
        })
    }

    fn split(&self, cpu_share: f64) -> Option<(Self, [CpuProduct; 2])> {
        let (Task::Product(product), true) = (self.task, F::SPLITS) else {
            return None;
        };
        let gemm = self.cpu.gemm(product.c.precision())?;
        let side = product.free_side();
        let length = product.c.length(side);
        let on_gpu = length - (length as f64 * cpu_share) as usize;
        let fits = product
            .operands()
            .all(|operand| operand.matrix.ld().max(operand.matrix.cols()) <= i32::MAX as usize);
        let parts = [0..on_gpu, on_gpu..length].map(|range| product.cut(side, range));
        let for_cpu = |Product {
                           all_terms: [Term { alpha, factors }, _],
                           beta,
                           c,
                           ..
                       }: Product<Host>| CpuProduct {
            gemm,
            alpha,
            factors: factors.map(|factor| (factor.op, factor.matrix)),
            beta,
            c,
        };
        (fits && on_gpu < length).then(|| {
            (
                Self {
                    task: Task::Product(parts[0]),
                    ..*self
                },
                parts.map(for_cpu),
            )
        })
    }

    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        F::volume(x)
    }

    #[inline(always)]
    fn strips(x: &Arguments) -> Option<Strips> {
        F::strips(x)
    }

    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        F::transposed(x)
    }
}
