//! sytrf, sytrs, sysv and sytri, with hetrs and hetri. cuSOLVER has no hetrf.

use super::bunch_kaufman::Packed;
use super::cholesky;
use super::triangular::solve_effort;
use crate::cost::Effort;
use crate::cpu::Provider;
use crate::device::{Error, Factor, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{MatRef, Op, Operand, OwnedMatrix, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::{CpuCost, Driver};
use crate::routines::lapack::verify;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{
    OnHost, Steps, allocated, blocked, degenerate_unless, noise, read, update,
};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{CallerMemory, Integers, Output, Outputs};

/// For fewer right sides than this, LAPACK's unblocked solve takes less time than rearranging the
/// factors.
const LEAST_BLOCKED_SIDES: usize = 128;
/// Its unblocked inverse is as fast as the blocked one while the matrix fits the processor's cache.
const LEAST_BLOCKED_BYTES: usize = 48 << 20;

/// The threads that sytrf keeps busy, on the high side. With 16, OpenBLAS has taken 1.6 s for an
/// order of 6500.
const UPDATE_THREADS: f64 = 3.0;

/// A triangle with its pivots.
#[derive(Clone, Copy)]
pub struct Sytrf {
    pub(super) a: OnHost,
    pub(super) ipiv: Integers,
    pub(super) hermitian: bool,
    pub(super) cpu: Provider,
}

impl Sytrf {
    pub(super) fn packed<'a>(&self, a: MatRef<'a>, ipiv: &[i64]) -> Result<Packed<'a>> {
        Packed::new(a, ipiv, self.hermitian)
    }

    /// The seconds for one thread to rearrange the factors, on either side.
    fn rearranging(&self) -> f64 {
        4e-9 * (self.a.rows() as f64).powi(2)
    }

    /// Leaves the factors in the caller's triangle, and returns the pivots.
    fn factor(&self, steps: &mut Steps) -> Result<Vec<i64>> {
        let n = self.a.rows();
        let largest = steps.bound(self.a);
        let a = steps.load(self.a, ValueCheck::WellScaled)?;
        let target = steps.target(update(self.a))?;
        let kept = steps.copy_of(Op::Plain, a)?.with_part(a.part());
        let pivots = steps.scratch_integers(n)?;
        steps.factor(Factor::Sytrf { a, pivots });
        steps.store(a, &target);
        let ipiv = steps.fetch_integers(pivots)?;
        // The CPU library solves with the factors for one vector, and the device multiplies that by
        // the matrix.
        let factors = steps.view(self.a);
        let packed = self
            .packed(factors, &ipiv)
            .map_err(|_| Error::FailedCheck)?;
        degenerate_unless(packed.least_pivot() > noise(a.precision(), n) * largest)?;
        let mut x = allocated(OwnedMatrix::from_fn(a.precision(), n, 1, |row, col| {
            verify::probe(row, col).times(largest)
        }))?;
        self.cpu
            .indefinite(factors, &ipiv, false)
            .solve(&mut x)
            .ok_or(Error::Unsupported)?;
        let scale =
            largest * (n as f64).sqrt() * verify::largest(x.values().map(Scalar::larger_part));
        let b = steps.load_owned(x, ValueCheck::Finite)?;
        let c = steps.like(Op::Plain, b)?;
        let alpha = Scalar::ONE;
        let beta = Scalar::ZERO;
        steps.launch(Kernel::Symm {
            side: Side::Left,
            hermitian: false,
            alpha,
            a: kept,
            b,
            beta,
            c,
        });
        verify::agrees(
            steps.fetch(c)?.as_ref(),
            |row, col| verify::probe(row, col).times(largest),
            n,
            scale,
        )
        .map(|()| ipiv)
    }
}

impl Driver for Sytrf {
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(8);

    fn check(x: &Source) -> Checked<Self> {
        let a = x.triangle()?;
        Ok(Self {
            a,
            ipiv: x.integers(Array::Ipiv, a.rows()),
            hermitian: x.name.family.starts_with("he"),
            cpu: *x.cpu,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.a)]
    }

    /// Both sides search for each pivot with a product with a vector. The CPU updates the rest in
    /// products of only 64 columns, which keep few threads busy.
    fn effort(&self) -> Effort {
        let n = self.a.rows() as f64;
        let updates = Effort::product(n * n / 2.0, n / 3.0).on_threads(UPDATE_THREADS);
        let on_gpu = cholesky::factor_effort(self.a).delayed(35e-6 * n + 1.5e-9 * n * n);
        on_gpu.gpu_only() + updates.cpu_only() + Effort::unblocked(48.0 * n * n)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        Ok(vec![Output::Integers(self.ipiv, self.factor(steps)?)])
    }
}

pub struct Sytrs {
    pub(super) factors: Sytrf,
    pub(super) b: OnHost,
}

impl Sytrs {
    fn solve(&self, steps: &mut Steps, ipiv: &[i64]) -> Result<()> {
        let factors = self
            .factors
            .packed(steps.view(self.factors.a), ipiv)?
            .unpack()?;
        let b = steps.load(self.b, ValueCheck::Finite)?;
        let target = steps.target(update(self.b))?;
        let x = factors.solve(steps, b)?;
        steps.store(x, &target);
        Ok(())
    }

    /// For fewer, the host solves sooner than it could rearrange the factors for the device.
    fn has_many_sides(&self) -> bool {
        self.b.cols() >= 16
    }
}

impl Driver for Sytrs {
    const DIMENSIONS: &[&str] = &["n", "nrhs"];
    const CPU_COST: CpuCost = CpuCost::Solve;
    const IS_BLOCKED_ON_CPU: bool = true;

    fn check(x: &Source) -> Checked<Self> {
        Ok(Self {
            factors: Sytrf::check(x)?,
            b: x.right_sides(x.n)?,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.factors.a), update(self.b)]
    }

    /// The CPU also interchanges and scales the rows of B, on one thread.
    fn effort(&self) -> Effort {
        let rearranging = self.factors.rearranging();
        let elements = (self.b.rows() * self.b.cols()) as f64;
        let share = (self.b.cols() as f64 / LEAST_BLOCKED_SIDES as f64).min(1.0);
        solve_effort(self.b, 2)
            .delayed(rearranging + 1e-3)
            .slowed(share * rearranging + 8e-9 * elements)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let ipiv = steps.integers(self.factors.ipiv);
        self.solve(steps, &ipiv).map(|()| vec![])
    }

    fn run_on_cpu(&self, memory: &CallerMemory) -> Result<Outputs> {
        let Sytrf {
            a,
            ipiv,
            hermitian,
            cpu,
        } = self.factors;
        if self.b.rows().min(self.b.cols()) < LEAST_BLOCKED_SIDES {
            return Err(Error::Unsupported);
        }
        let a = memory.view(a);
        let ipiv = memory.integers(ipiv);
        let mut b = allocated(OwnedMatrix::copy_of(memory.view(self.b)))?;
        self.factors.packed(a, &ipiv)?;
        blocked(&cpu, a.bytes(), || {
            cpu.indefinite(a, &ipiv, hermitian).solve_blocked(&mut b)
        })?;
        Ok(vec![Output::Values(self.b, b)])
    }
}

pub struct Sysv(Sytrs);

impl Driver for Sysv {
    const DIMENSIONS: &[&str] = &["n", "nrhs"];
    const CPU_COST: CpuCost = CpuCost::Less(4);

    fn check(x: &Source) -> Checked<Self> {
        Sytrs::check(x).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.factors.a), update(self.0.b)]
    }

    fn effort(&self) -> Effort {
        let few =
            Effort::default().delayed(0.5e-9 * (self.0.b.rows().pow(2) * self.0.b.cols()) as f64);
        self.0.factors.effort()
            + if self.0.has_many_sides() {
                self.0.effort()
            } else {
                few
            }
    }

    fn enough_work(&self) -> Option<usize> {
        Some(1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let Sytrs { factors, b } = &self.0;
        let mut outputs = Vec::new();
        let ipiv = factors.factor(steps)?;
        if self.0.has_many_sides() {
            self.0.solve(steps, &ipiv)?;
        } else {
            let mut x = allocated(OwnedMatrix::copy_of(steps.view(*b)))?;
            factors
                .cpu
                .indefinite(steps.view(factors.a), &ipiv, false)
                .solve(&mut x)
                .ok_or(Error::Unsupported)?;
            outputs.push(Output::Values(*b, x));
        }
        outputs.push(Output::Integers(factors.ipiv, ipiv));
        Ok(outputs)
    }
}

pub struct Sytri(pub(super) Sytrf);

impl Driver for Sytri {
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(4);
    const IS_BLOCKED_ON_CPU: bool = true;

    fn check(x: &Source) -> Checked<Self> {
        Sytrf::check(x).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.a)]
    }

    fn effort(&self) -> Effort {
        let n = self.0.a.rows() as f64;
        let rearranging = self.0.rearranging();
        (solve_effort(self.0.a, 1) + Effort::product(n * n, n).gpu_only())
            .delayed(rearranging + 1e-3)
            .slowed(3.0 * rearranging)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let factors = self
            .0
            .packed(steps.view(self.0.a), &steps.integers(self.0.ipiv))?
            .unpack()?;
        let target = steps.target(update(self.0.a))?;
        let inverse = factors.invert(steps)?;
        steps.store(inverse, &target);
        Ok(vec![])
    }

    fn run_on_cpu(&self, memory: &CallerMemory) -> Result<Outputs> {
        let Sytrf {
            a,
            ipiv,
            hermitian,
            cpu,
        } = self.0;
        if a.with_part(Part::Full).bytes() < LEAST_BLOCKED_BYTES {
            return Err(Error::Unsupported);
        }
        let factors = memory.view(a);
        let ipiv = memory.integers(ipiv);
        self.0.packed(factors, &ipiv)?;
        let inverse = blocked(&cpu, a.bytes(), || {
            cpu.indefinite(factors, &ipiv, hermitian).invert_blocked()
        })?;
        Ok(vec![Output::Values(a, inverse)])
    }
}
