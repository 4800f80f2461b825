//! trtrs and trtri.

use crate::cost::{Algorithm, Effort};
use crate::cpu::{Kernels, Provider};
use crate::device::{Error, Feature, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{MatRef, Matrix, Memory, Op, Operand, OwnedMatrix};
use crate::routines::driver::{CpuCost, Driver};
use crate::routines::source::{Checked, Source, op, wants};
use crate::routines::steps::{
    OnGpu, OnHost, Steps, allocated, blocked, check_finite, degenerate_unless, read, update,
};
use crate::transfer::ValueCheck;
use crate::transfer::caller::Outputs;

/// For `solves` triangular solves on the right-hand sides `b`.
pub(crate) fn solve_effort(b: OnHost, solves: usize) -> Effort {
    Effort::solve(b.rows() as f64, b.cols() as f64, solves as f64)
}

/// The CPU skips the zeros of an identity and does a third of a solve's work.
pub(crate) fn invert_effort(a: OnHost) -> Effort {
    let n = a.rows() as f64;
    solve_effort(a, 1).of_triangles().gpu_only()
        + Effort::of(Algorithm::Cholesky, n * n * n / 6.0, n).cpu_only()
}

pub(crate) fn check_diagonal(a: MatRef) -> Result<()> {
    degenerate_unless(a.diagonal().values().all(|value| value != Scalar::ZERO))
}

/// Solves with `op(t)` for each of the `ops` in turn, on all of the CPU library's threads. `b` is
/// one column.
pub(crate) fn solve_vector(
    cpu: &Provider,
    ops: &[Op],
    t: MatRef,
    b: MatRef,
) -> Result<OwnedMatrix> {
    if cpu.kernels == Kernels::Reference {
        return Err(Error::Unsupported);
    }
    check_diagonal(t)?;
    let mut x = allocated(OwnedMatrix::copy_of(b))?;
    blocked(cpu, 0, || {
        ops.iter()
            .try_for_each(|&op| cpu.solve_vector(op, t, &mut x))
    })?;
    check_finite(x.as_ref())?;
    Ok(x)
}

/// A triangular matrix, whose diagonal is neither read nor written if it is `unit`.
#[derive(Clone, Copy)]
pub(crate) struct Triangle {
    pub a: OnHost,
    pub unit: bool,
}

impl Triangle {
    fn check(x: &Source) -> Checked<Self> {
        Ok(Self {
            a: x.triangle()?,
            unit: wants(x.diag, b'U')?,
        })
    }

    /// The elements of `square` that this triangle stores.
    fn stored<M: Memory>(&self, square: Matrix<M>) -> Matrix<M> {
        let triangle = square.with_part(self.a.part());
        if self.unit {
            triangle.strict()
        } else {
            triangle
        }
    }

    pub fn load(&self, steps: &mut Steps) -> Result<OnGpu> {
        if !self.unit {
            check_diagonal(steps.view(self.a))?;
        }
        let gpu = steps.like(Op::Plain, self.a)?.with_part(self.a.part());
        let check = if self.unit {
            ValueCheck::Finite
        } else {
            ValueCheck::WellScaled
        };
        steps.send(self.stored(self.a), self.stored(gpu), check);
        Ok(gpu)
    }

    /// Returns the triangle on the device and its inverse, which has zeros on the other side.
    pub fn invert(&self, steps: &mut Steps) -> Result<(OnGpu, OnGpu)> {
        let a = self.load(steps)?;
        let b = steps.identity(a.precision(), a.rows(), a.rows())?;
        steps.invert_triangle(Op::Plain, self.unit, a, b);
        Ok((a, b))
    }
}

pub struct Trtrs {
    pub(super) triangle: Triangle,
    pub(super) op: Op,
    pub(super) b: OnHost,
}

impl Driver for Trtrs {
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n", "nrhs"];
    const CPU_COST: CpuCost = CpuCost::Solve;

    fn check(x: &Source) -> Checked<Self> {
        Ok(Self {
            triangle: Triangle::check(x)?,
            op: op(x.trans)?,
            b: x.right_sides(x.n)?,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.triangle.stored(self.triangle.a)), update(self.b)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.b, 1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = self.triangle.load(steps)?;
        let b = steps.load(self.b, ValueCheck::Finite)?;
        let target = steps.target(update(self.b))?;
        steps.launch(Kernel::solve(self.op, self.triangle.unit, a, b));
        steps.store(b, &target);
        Ok(vec![])
    }
}

pub struct Trtri(pub(super) Triangle);

impl Driver for Trtri {
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(16);

    fn check(x: &Source) -> Checked<Self> {
        Triangle::check(x).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.stored(self.0.a))]
    }

    fn effort(&self) -> Effort {
        invert_effort(self.0.a)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (_, inverse) = self.0.invert(steps)?;
        let target = steps.target(update(self.0.stored(self.0.a)))?;
        steps.store(self.0.stored(inverse), &target);
        Ok(vec![])
    }
}
