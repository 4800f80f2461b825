//! LU, Cholesky and QR. Each is checked by taking a random vector through its factors, one after
//! another, and comparing with A times that vector.

use super::dense::{Dense, Vector, random_vector, relative_error};
use super::reflection::reflect;
use super::workspace::Workspace;
use super::{Case, Problem};
use crate::rig::time_factorization;
use offblas_core::cpu::fortran::Argument::{self, *};
use offblas_core::device::{Error, Factor, Feature, Result};
use offblas_core::matrix::Part::{Full, Lower, Upper};
use offblas_core::name::Name;
use offblas_core::scalar::Precision;
use offblas_core::transfer::Pipeline;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Lu,
    Cholesky,
    Qr,
    PivotedQr,
}

impl Method {
    pub fn of(name: Name) -> Option<Self> {
        Some(match name.family {
            "getrf" => Self::Lu,
            "potrf" => Self::Cholesky,
            "geqrf" => Self::Qr,
            "geqp3" => Self::PivotedQr,
            _ => return None,
        })
    }
}

/// Of a square or tall matrix.
pub struct Factorization {
    method: Method,
    input: Dense,
    a: Dense,
    tau: Dense,
    pivots: Vec<i32>,
    workspace: Workspace,
    x: Vector,
}

impl Factorization {
    pub fn new(case: &Case) -> Option<Self> {
        let (method, precision, rng) = (Method::of(case.name)?, case.name.precision, &mut fastrand::Rng::with_seed(1));
        let (m, n) = (case.dims[0], *case.dims.last()?);
        let mut input = Dense::random(precision, m, n, rng)?;
        if method == Method::Cholesky {
            input.make_definite();
        }
        let (a, tau) = (Dense::blank(precision, m, n)?, Dense::blank(precision, n, 1)?);
        let workspace = Workspace::new(precision, m, n, 0)?;
        Some(Self { method, input, a, tau, pivots: vec![0; n], workspace, x: random_vector(n, rng) })
    }

    fn pivot(&self, index: usize, count: usize) -> usize {
        (self.pivots[index] as usize).clamp(1, count) - 1
    }

    /// A x by way of the factors.
    fn through_factors(&self) -> Vector {
        let (a, x) = (&self.a, &self.x);
        match self.method {
            Method::Lu => {
                let upper = a.times(Upper, x);
                let mut y = upper.clone();
                a.each(Lower, |row, col, value| y[row] += value * upper[col] * f64::from(row != col));
                (0..a.cols).rev().for_each(|row| y.swap(row, self.pivot(row, a.rows)));
                y
            }
            Method::Cholesky => a.times(Lower, &a.mirrored_times(Lower, true, x)),
            Method::Qr => reflect(a, &self.tau, a.times(Upper, x)),
            Method::PivotedQr => {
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

    fn arguments(&mut self) -> Vec<Argument> {
        let (m, n, a, tau) = (Int(self.a.rows), Int(self.a.cols), self.a.argument(), self.tau.argument());
        let (pivots, w) = (Array(self.pivots.as_mut_ptr() as usize), self.workspace.arrays());
        let parts: &[&[Argument]] = match self.method {
            Method::Lu => &[&[m, n, a, m, pivots], &w.info],
            Method::Cholesky => &[&[Letter(b'L'), n, a, n], &w.info],
            Method::Qr => &[&[m, n, a, m, tau], &w.work, &w.info],
            Method::PivotedQr => &[&[m, n, a, m, pivots, tau], &w.work, w.rwork_alone(), &w.info],
        };
        parts.concat()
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
            Method::Lu => Factor::Getrf { a, pivots: pipeline.scratch(Precision::Single, n, 1)? },
            Method::Cholesky => Factor::Potrf { a: a.with_part(Lower) },
            Method::Qr => Factor::Geqrf { a, tau: pipeline.scratch(precision, n, 1)? },
            Method::PivotedQr => return Err(Error::Unsupported),
        };
        time_factorization(pipeline, input, a, factor)
    }
}
