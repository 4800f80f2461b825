//! `dtrsl` and `dposl`, which solve for one vector. R's routines make a call of Level 1 for each
//! column, on one thread.

use crate::cost::Effort;
use crate::cpu::Provider;
use crate::device::{Feature, Kernel, Result};
use crate::matrix::{Op, Operand, OwnedMatrix, Part};
use crate::routines::arguments::Array;
use crate::routines::driver::{CpuCost, Driver, Kind};
use crate::routines::lapack::linear_equations::triangular::{check_diagonal, solve_vector};
use crate::routines::source::{Checked, Source};
use crate::routines::steps::{OnHost, Steps, read, update};
use crate::transfer::ValueCheck;
use crate::transfer::caller::{CallerMemory, Integers, Output, Outputs};

pub struct Solve {
    t: OnHost,
    /// One for each solve with `t`.
    ops: &'static [Op],
    b: OnHost,
    info: Option<Integers>,
    cpu: Provider,
}

impl Solve {
    fn outputs(&self, x: OwnedMatrix) -> Outputs {
        let info = self.info.map(|info| Output::Integers(info, vec![0]));
        [Output::Values(self.b, x)]
            .into_iter()
            .chain(info)
            .collect()
    }
}

impl Driver for Solve {
    const KIND: Kind = Kind::Linpack;
    const NEEDS: Option<Feature> = None;
    const DIMENSIONS: &[&str] = &["n"];
    const CPU_COST: CpuCost = CpuCost::Solve;
    const IS_BLOCKED_ON_CPU: bool = true;
    const NEEDS_RESIDENCY: bool = true;

    /// The last digit of `dtrsl`'s job chooses the upper triangle, and the one before it the
    /// transpose.
    fn check(x: &Source) -> Checked<Self> {
        super::check_is_r(x)?;
        let square = x.square()?;
        let is_definite = x.name.family == "posl";
        let part = if is_definite || x.job % 10 != 0 {
            Part::Upper
        } else {
            Part::Lower
        };
        let ops: &[Op] = if is_definite {
            &[Op::Transpose, Op::Plain]
        } else if x.job % 100 / 10 != 0 {
            &[Op::Transpose]
        } else {
            &[Op::Plain]
        };
        Ok(Self {
            t: square.with_part(part),
            ops,
            b: x.vector(Array::B, square.rows()),
            info: (!is_definite).then(|| x.integers(Array::Info, 1)),
            cpu: *x.cpu,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.t), update(self.b)]
    }

    /// On the CPU, nearly all of it is in products with a vector.
    fn effort(&self) -> Effort {
        let n = self.t.rows() as f64;
        let solves = self.ops.len() as f64;
        Effort::product(n, solves * n / 2.0).cpu_only() + Effort::solve(n, 1.0, solves).gpu_only()
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        check_diagonal(steps.view(self.t))?;
        let t = match steps.resident(self.t, ValueCheck::Anything)? {
            Some(copy) => copy,
            None => steps.load(self.t, ValueCheck::Anything)?,
        };
        let b = steps.load(self.b, ValueCheck::Finite)?;
        for &op in self.ops {
            steps.launch(Kernel::solve(op, false, t, b));
        }
        steps.fetch(b).map(|x| self.outputs(x))
    }

    fn run_on_cpu(&self, memory: &CallerMemory) -> Result<Outputs> {
        let x = solve_vector(
            &self.cpu,
            self.ops,
            memory.view(self.t),
            memory.view(self.b),
        )?;
        Ok(self.outputs(x))
    }
}
