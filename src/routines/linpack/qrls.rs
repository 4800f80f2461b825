//! `dqrls` is `dqrdc2`, and then LINPACK's `dqrsl` for each response. It is caught in its own right because some
//! builds of R bind its call of `dqrdc2` internally.

use super::qrdc2::Qrdc2;
use crate::caller::{CallerMemory, Output, Outputs};
use crate::cost::Effort;
use crate::cpu::Provider;
use crate::device::Result;
use crate::matrix::{MatMut, MatRef, Operand, OwnedMatrix};
use crate::routines::arguments::Array;
use crate::routines::driver::{Driver, Kind};
use crate::routines::source::{Checked, Source, sizes};
use crate::routines::steps::{OnHost, Steps};

pub struct Qrls {
    qr: Qrdc2,
    cpu: Provider,
    responses: OnHost,
    /// The coefficients, the residuals and the effects.
    results: [OnHost; 3],
}

impl Qrls {
    fn solve(&self, factors: MatMut, qraux: &OwnedMatrix, responses: MatRef) -> Option<Outputs> {
        let results = self.results.into_iter().zip(self.cpu.qrsl(factors, qraux, responses)?);
        Some(results.map(|(to, values)| Output::Values(to, values)).collect())
    }
}

impl Driver for Qrls {
    const KIND: Kind = Kind::Linpack;
    const DIMENSIONS: &[&str] = &["m", "n", "nrhs"];

    fn check(x: &Source) -> Checked<Self> {
        let (qr, [m, n, nrhs]) = (Qrdc2::with_ld(x, x.m)?, sizes([x.m, x.n, x.nrhs])?);
        let matrix = |array, rows| x.matrix(array, (rows, nrhs), rows as i64);
        let results = [matrix(Array::X, n)?, matrix(Array::Rsd, m)?, matrix(Array::Qty, m)?];
        Ok(Self { qr, cpu: *x.cpu, responses: matrix(Array::B, m)?, results })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.qr.operands()
    }

    fn effort(&self) -> Effort {
        self.qr.effort()
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        self.qr.on_gpu(steps, &|factors, qraux, responses| self.solve(factors, qraux, responses), self.responses)
    }

    fn run_on_cpu(&self, memory: &CallerMemory) -> Result<Outputs> {
        self.qr.on_cpu(memory, &|factors, qraux, responses| self.solve(factors, qraux, responses), self.responses)
    }
}
