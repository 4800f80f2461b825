//! Eigenvalues and singular values. With vectors, a random vector is taken through the factors.
//! Values alone must add up to the trace, or their squares to those of the elements.

use super::dense::{Dense, Vector, norm, random_vector, relative_error};
use super::workspace::Workspace;
use super::{Case, Problem};
use crate::gpu_timer::time_factorization;
use num_complex::Complex64;
use offblas_core::cpu::fortran::Argument;
use offblas_core::cpu::fortran::Argument::*;
use offblas_core::device::{Error, Factor, Feature, Result};
use offblas_core::matrix::Part::{Full, Lower};
use offblas_core::matrix::scalar::Scalar;
use offblas_core::registry::name::Name;
use offblas_core::routines::catalog::signature;
use offblas_core::transfer::Pipeline;

#[derive(Clone, Copy, PartialEq)]
pub enum Values {
    Symmetric,
    /// With the identity for B, which takes as long as any other.
    Generalized,
    Svd,
    General,
}

/// Of a square matrix, or for singular values a tall one.
pub struct Spectrum {
    method: Values,
    name: Name,
    has_vectors: bool,
    input: Dense,
    a: Dense,
    /// Left and right vectors, where they do not replace A. sygvd has its B in `u`.
    u: Dense,
    v: Dense,
    /// geev's eigenvalues; a real one has the imaginary parts in a second column.
    values: Dense,
    reals: Dense,
    integers: Vec<i32>,
    workspace: Workspace,
    x: Vector,
}

impl Spectrum {
    pub fn new(case: &Case, method: Values) -> Option<Self> {
        let name = case.name;
        let rng = &mut fastrand::Rng::with_seed(1);
        let precision = name.precision;
        let m = case.dims[0];
        let n = *case.dims.last()?;
        let has_vectors = !case.values_only;
        let mut input = Dense::random(precision, m, n, rng)?;
        if matches!(method, Values::Symmetric | Values::Generalized) {
            input.make_definite();
        }
        let has_u = method == Values::Generalized || (has_vectors && method == Values::Svd);
        let has_v = has_vectors
            && (matches!(method, Values::Svd | Values::General)
                || signature(name).parameters().any(|name| name == "z"));
        Some(Self {
            a: Dense::blank(precision, m, n)?,
            u: Dense::blank(precision, m, if has_u { n } else { 0 })?,
            v: Dense::blank(precision, n, if has_v { n } else { 0 })?,
            values: Dense::blank(precision, n, 2)?,
            reals: Dense::blank(precision.real(), n, 1)?,
            integers: vec![0; 2 * n + 1],
            workspace: Workspace::new(m, n, 5 * n * n + 2 * (m - n) * n)?,
            x: random_vector(n, rng),
            method,
            name,
            has_vectors,
            input,
        })
    }

    fn scaled_by_reals(&self, x: &[Complex64]) -> Vector {
        x.iter()
            .zip(self.reals.column(0))
            .map(|(x, value)| x * value)
            .collect()
    }

    /// Λ x. In a real matrix's Λ, a conjugate pair is a 2×2 block.
    fn through_eigenvalues(&self) -> Vector {
        let w = self.values.column(0);
        let wi = self.values.column(1);
        let x = &self.x;
        let coupling = |row: usize| match wi[row].re {
            _ if self.name.precision.is_complex() => Complex64::ZERO,
            imaginary if imaginary > 0.0 => x[(row + 1).min(x.len() - 1)] * imaginary,
            imaginary => x[row.saturating_sub(1)] * imaginary,
        };
        (0..x.len())
            .map(|row| w[row] * x[row] + coupling(row))
            .collect()
    }

    fn error_of_vectors(&self) -> f64 {
        let x = &self.x;
        let (found, argument) = match self.method {
            Values::Svd => (
                self.u
                    .times(Full, &self.scaled_by_reals(&self.v.times(Full, x))),
                x.clone(),
            ),
            // A V = V Λ, since V has no convenient inverse.
            Values::General => (
                self.v.times(Full, &self.through_eigenvalues()),
                self.v.times(Full, x),
            ),
            Values::Symmetric | Values::Generalized => {
                let z = if self.v.cols > 0 { &self.v } else { &self.a };
                (
                    z.times(
                        Full,
                        &self.scaled_by_reals(&z.mirrored_times(Full, true, x)),
                    ),
                    x.clone(),
                )
            }
        };
        relative_error(&found, &self.input.times(Full, &argument))
    }

    fn error_of_values(&self) -> f64 {
        let mut trace = Complex64::ZERO;
        let mut squares = 0.0;
        self.input.each(Full, |row, col, value| {
            trace += value * f64::from(row == col);
            squares += value.norm_sqr();
        });
        match self.method {
            Values::General => {
                norm(&[self.values.column(0).iter().sum::<Complex64>() - trace]) / squares.sqrt()
            }
            _ => (norm(&self.reals.column(0)) / squares.sqrt() - 1.0).abs(),
        }
    }
}

impl Problem for Spectrum {
    fn reset(&mut self) {
        self.a.assign(&self.input);
        [&mut self.u, &mut self.v, &mut self.values, &mut self.reals]
            .into_iter()
            .for_each(Dense::poison);
        if self.method == Values::Generalized {
            self.u.make_identity();
        }
    }

    fn argument(&mut self, parameter: &str) -> Argument {
        match parameter {
            "jobz" | "jobu" | "jobvt" | "jobvr" if self.has_vectors => {
                Letter(if self.method == Values::Svd {
                    b'S'
                } else {
                    b'V'
                })
            }
            "jobz" | "jobu" | "jobvt" | "jobvr" | "jobvl" => Letter(b'N'),
            "uplo" => Letter(b'L'),
            "range" => Letter(b'A'),
            "itype" => Int(1),
            "m" | "lda" | "ldu" => Int(self.a.rows),
            "n" | "ldb" | "ldz" | "ldvt" | "ldvl" | "ldvr" | "il" | "iu" => Int(self.a.cols),
            "lower" | "upper" | "abstol" => Number(Scalar::ZERO),
            "a" => self.a.argument(),
            "b" | "u" | "vl" => self.u.argument(),
            "z" | "vt" | "vr" => self.v.argument(),
            "w" if self.method == Values::General => self.values.argument(),
            "wi" => self.values.column_argument(1),
            "w" | "s" => self.reals.argument(),
            "isuppz" | "ifail" => Array(self.integers.as_mut_ptr() as usize),
            "found" => Array(self.integers[2 * self.a.cols..].as_mut_ptr() as usize),
            _ => self.workspace.argument(parameter),
        }
    }

    fn error(&self) -> f64 {
        let error = || {
            if self.has_vectors {
                self.error_of_vectors()
            } else {
                self.error_of_values()
            }
        };
        self.workspace.unless_failed(error) / self.a.roundoff()
    }

    fn resident(&mut self, pipeline: &mut Pipeline) -> Result<f64> {
        let precision = self.name.precision;
        let n = self.a.cols;
        let input = self.input.upload(pipeline)?;
        let feature = if self.method == Values::General {
            Feature::GeneralEigen
        } else {
            Feature::Solver
        };
        pipeline.require(feature, precision)?;
        let info = pipeline.scratch_integers(1)?;
        let mut new = |precision, rows, cols| pipeline.scratch(precision, rows, cols);
        let a = new(precision, input.rows(), n)?;
        let w = new(precision.real(), n, 1)?;
        let mut square = || self.has_vectors.then(|| new(precision, n, n)).transpose();
        let factor = match self.method {
            Values::Symmetric => Factor::Syevd {
                a: a.with_part(Lower),
                w,
                vectors: self.has_vectors,
            },
            Values::Svd if a.rows() == n => Factor::Svd {
                a,
                s: w,
                vectors: square()?.zip(square()?),
                info,
            },
            Values::General => {
                let right = square()?;
                let length = if precision.is_complex() { n } else { 2 * n };
                Factor::Geev {
                    a,
                    w: new(precision, length, 1)?,
                    right,
                }
            }
            Values::Svd | Values::Generalized => return Err(Error::Unsupported),
        };
        time_factorization(pipeline, input, a, factor)
    }
}
