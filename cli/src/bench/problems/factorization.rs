//! LU, Cholesky and QR. Each is checked by taking a random vector through its factors, one after
//! another, and comparing with A times that vector.

use super::dense::{Dense, Vector, random_vector, relative_error};
use super::reflection::reflect;
use super::workspace::Workspace;
use super::{Case, Problem};
use crate::gpu_timer::time_factorization;
use offblas_core::cpu::fortran::Argument::{self, *};
use offblas_core::device::{Error, Factor, Feature, INTEGER, Result};
use offblas_core::matrix::Part::{Full, Lower, Upper};
use offblas_core::transfer::Pipeline;

#[derive(Clone, Copy, PartialEq)]
pub enum Factors {
    Lu,
    Cholesky,
    Qr,
    PivotedQr,
}

/// Of a square or tall matrix.
pub struct Factorization {
    method: Factors,
    input: Dense,
    a: Dense,
    tau: Dense,
    pivots: Vec<i32>,
    workspace: Workspace,
    x: Vector,
}

impl Factorization {
    pub fn new(case: &Case, method: Factors) -> Option<Self> {
        let (precision, rng) = (case.name.precision, &mut fastrand::Rng::with_seed(1));
        let (m, n) = (case.dims[0], *case.dims.last()?);
        let mut input = Dense::random(precision, m, n, rng)?;
        if method == Factors::Cholesky {
            input.make_definite();
        }
        let (a, tau) = (Dense::blank(precision, m, n)?, Dense::blank(precision, n, 1)?);
        let workspace = Workspace::new(m, n, 0)?;
        Some(Self { method, input, a, tau, pivots: vec![0; n], workspace, x: random_vector(n, rng) })
    }

    fn pivot(&self, index: usize, count: usize) -> usize {
        (self.pivots[index] as usize).clamp(1, count) - 1
    }

    /// A x by way of the factors.
    fn through_factors(&self) -> Vector {
        let (a, x) = (&self.a, &self.x);
        match self.method {
            Factors::Lu => {
                let upper = a.times(Upper, x);
                let mut y = upper.clone();
                a.each(Lower, |row, col, value| y[row] += value * upper[col] * f64::from(row != col));
                (0..a.cols).rev().for_each(|row| y.swap(row, self.pivot(row, a.rows)));
                y
            }
            Factors::Cholesky => a.times(Lower, &a.mirrored_times(Lower, true, x)),
            Factors::Qr => reflect(a, &self.tau, a.times(Upper, x)),
            Factors::PivotedQr => {
                let permuted: Vector = (0..a.cols).map(|col| x[self.pivot(col, a.cols)]).collect();
                reflect(a, &self.tau, a.times(Upper, &permuted))
            }
        }
    }
}

impl Problem for Factorization {
    fn reset(&mut self) {
        self.a.assign(&self.input);
        self.tau.poison();
        self.pivots.fill(0);
    }

    fn argument(&mut self, parameter: &str) -> Argument {
        match parameter {
            "uplo" => Letter(b'L'),
            "m" | "lda" => Int(self.a.rows),
            "n" => Int(self.a.cols),
            "a" => self.a.argument(),
            "tau" => self.tau.argument(),
            "ipiv" | "jpvt" => Array(self.pivots.as_mut_ptr() as usize),
            _ => self.workspace.argument(parameter),
        }
    }

    fn error(&self) -> f64 {
        let error = || relative_error(&self.through_factors(), &self.input.times(Full, &self.x));
        self.workspace.unless_failed(error) / self.a.roundoff()
    }

    fn resident(&mut self, pipeline: &mut Pipeline) -> Result<f64> {
        let input = self.input.upload(pipeline)?;
        let (precision, n) = (input.precision(), input.cols());
        pipeline.require(Feature::Solver, precision)?;
        let a = pipeline.scratch(precision, input.rows(), n)?;
        let factor = match self.method {
            Factors::Lu => Factor::Getrf { a, pivots: pipeline.scratch(INTEGER, n, 1)? },
            Factors::Cholesky => Factor::Potrf { a: a.with_part(Lower), info: pipeline.scratch(INTEGER, 1, 1)? },
            Factors::Qr => Factor::Geqrf { a, tau: pipeline.scratch(precision, n, 1)? },
            Factors::PivotedQr => return Err(Error::Unsupported),
        };
        time_factorization(pipeline, input, a, factor)
    }
}
