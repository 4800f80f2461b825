//! potrf, potrs, posv, potri and lauum.

use super::definite::Definite;
use super::out_of_core::Panels;
use super::triangular::{Triangle, invert_effort, solve_effort, solve_vector};
use crate::cost::{Algorithm, Effort};
use crate::cpu::Provider;
use crate::device::{Error, Feature, Kernel, Result};
use crate::matrix::{Op, Operand, Part};
use crate::routines::driver::{CpuCost, Driver};
use crate::routines::lapack::verify;
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnGpu, OnHost, Steps, read, update};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{CallerMemory, Output, Outputs};

pub(crate) fn factor_effort(a: OnHost) -> Effort {
    let n = a.rows() as f64;
    Effort::of(Algorithm::Cholesky, n * n * n / 6.0, n) + verify::effort()
}

/// OpenBLAS's trsm copies the triangle, on one thread for one vector. From this order, calls of
/// Level 2 take less time, with what it costs to make them.
const LEAST_BY_VECTOR: usize = 512;

/// Those of the two solves with L Lᴴ or Uᴴ U, for a factor that is stored in this `part`.
fn solve_ops(part: Part) -> [Op; 2] {
    if part == Part::Lower {
        [Op::Plain, Op::Adjoint]
    } else {
        [Op::Adjoint, Op::Plain]
    }
}

pub(crate) fn solve(steps: &mut Steps, a: OnGpu, b: OnGpu) {
    for op in solve_ops(a.part()) {
        steps.launch(Kernel::solve(op, false, a, b));
    }
}

/// The CPU skips the triangle's zeros, which leaves it as much to do as in an inversion.
fn gram_effort(factor: OnHost) -> Effort {
    let n = factor.rows() as f64;
    invert_effort(factor).cpu_only()
        + Effort::product(n * n / 2.0, n)
            .of_triangles()
            .by_halves()
            .gpu_only()
}

pub struct Potrf(pub(crate) OnHost);

impl Driver for Potrf {
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(16);
    const HAS_PANELS: bool = true;

    fn check(x: &Source) -> Checked<Self> {
        x.triangle().map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.0)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        if let Some(panels) = Panels::unless_room(steps, self.0, Definite::copies(self.0), None)? {
            panels.cholesky(steps, self.0, None)?;
        } else {
            Definite::factor(steps, self.0)?.verify(steps)?;
        }
        Ok(vec![])
    }
}

pub struct Potrs {
    pub(super) a: OnHost,
    pub(super) b: OnHost,
}

impl Driver for Potrs {
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n", "nrhs"];
    const CPU_COST: CpuCost = CpuCost::Solve;

    fn check(x: &Source) -> Checked<Self> {
        Ok(Self {
            a: x.triangle()?,
            b: x.right_sides(x.n)?,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), update(self.b)]
    }

    fn effort(&self) -> Effort {
        solve_effort(self.b, 2)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let a = Triangle {
            a: self.a,
            unit: false,
        }
        .load(steps)?;
        let b = steps.load(self.b, ValueCheck::Finite)?;
        let target = steps.target(update(self.b))?;
        solve(steps, a, b);
        steps.store(b, &target);
        Ok(vec![])
    }

    fn run_in_place(&self, cpu: &Provider, memory: &mut CallerMemory) -> Result<Outputs> {
        if self.b.cols() > 1 || self.b.rows() < LEAST_BY_VECTOR {
            return Err(Error::Unsupported);
        }
        let ops = solve_ops(self.a.part());
        let x = solve_vector(cpu, &ops, memory.view(self.a), memory.view(self.b))?;
        Ok(vec![Output::Values(self.b, x)])
    }
}

pub struct Posv(Potrs);

impl Driver for Posv {
    const DIMENSIONS: &[&str] = &["n", "nrhs"];
    const CPU_COST: CpuCost = CpuCost::Less(4);
    const HAS_PANELS: bool = true;

    fn check(x: &Source) -> Checked<Self> {
        Potrs::check(x).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0.a), update(self.0.b)]
    }

    fn effort(&self) -> Effort {
        factor_effort(self.0.a) + self.0.effort()
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let Potrs { a, b } = self.0;
        if let Some(panels) = Panels::unless_room(steps, a, Definite::copies(a), Some(b))? {
            return panels.cholesky(steps, a, Some(b)).map(|()| vec![]);
        }
        let a = Definite::factor(steps, a)?;
        let b = steps.load(self.0.b, ValueCheck::Finite)?;
        let solution = steps.target(update(self.0.b))?;
        solve(steps, a.lower, b);
        steps.store(b, &solution);
        a.verify(steps).map(|()| vec![])
    }
}

pub struct Potri(pub(crate) OnHost);

impl Driver for Potri {
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(8);

    fn check(x: &Source) -> Checked<Self> {
        x.triangle().map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0)]
    }

    fn effort(&self) -> Effort {
        invert_effort(self.0) + gram_effort(self.0)
    }

    /// L⁻ᴴ L⁻¹ or U⁻¹ U⁻ᴴ.
    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let (c, inverse) = Triangle {
            a: self.0,
            unit: false,
        }
        .invert(steps)?;
        let target = steps.target(update(self.0))?;
        steps.lauum(inverse, c);
        steps.store(c, &target);
        Ok(vec![])
    }
}

pub struct Lauum(OnHost);

impl Driver for Lauum {
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Less(16);

    fn check(x: &Source) -> Checked<Self> {
        x.triangle().map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.0)]
    }

    fn effort(&self) -> Effort {
        gram_effort(self.0)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        // Whether LAPACK reads the diagonal's imaginary parts depends on its block size.
        if steps
            .view(self.0)
            .diagonal()
            .values()
            .any(|value| value.im != 0.0)
        {
            return Err(Error::Unsupported);
        }
        let c = steps.load(self.0, ValueCheck::WellScaled)?;
        let target = steps.target(update(self.0))?;
        let factor = steps.like(Op::Plain, c)?;
        steps.expand_triangle(c, factor);
        steps.lauum(factor, c);
        steps.store(c, &target);
        Ok(vec![])
    }
}
