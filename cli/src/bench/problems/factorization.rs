//! Factorizations. Each is checked by taking a random vector through its factors, one after
//! another, and comparing with A times that vector.

use super::dense::{Dense, Vector, random_vector, relative_error};
use super::packed::OnTriangle;
use super::reflection::reflect;
use super::workspace::Workspace;
use super::{Case, Problem};
use crate::gpu_timer::time_factorization;
use num_complex::Complex64;
use offblas_core::cpu::fortran::Argument;
use offblas_core::cpu::fortran::Argument::*;
use offblas_core::device::{Error, Factor, Feature, Result};
use offblas_core::matrix::Part::{Full, Lower, Upper};
use offblas_core::matrix::scalar::Scalar;
use offblas_core::transfer::Pipeline;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Factors {
    Lu,
    Cholesky,
    Qr,
    PivotedQr,
    PivotedCholesky,
    Indefinite,
    Hessenberg,
    Tridiagonal,
}

/// Of a square or tall matrix.
pub struct Factorization {
    method: Factors,
    input: Dense,
    a: Dense,
    tau: Dense,
    /// For the diagonal and the subdiagonal, which are in `a` too.
    bands: Dense,
    /// Pivots, and then the rank.
    pivots: Vec<i32>,
    workspace: Workspace,
    x: Vector,
}

impl Factorization {
    pub fn new(case: &Case, method: Factors) -> Option<Self> {
        let precision = case.name.precision;
        let rng = &mut fastrand::Rng::with_seed(1);
        let m = case.dims[0];
        let n = *case.dims.last()?;
        let mut input = Dense::random(precision, m, n, rng)?;
        match method {
            Factors::Cholesky | Factors::PivotedCholesky | Factors::Tridiagonal => {
                input.make_definite()
            }
            Factors::Indefinite => input.mirror(false),
            _ => {}
        }
        let a = Dense::blank(precision, m, n)?;
        let tau = Dense::blank(precision, n, 1)?;
        let workspace = Workspace::new(m, n, 0)?;
        Some(Self {
            method,
            input,
            a,
            tau,
            bands: Dense::blank(precision, n, 2)?,
            pivots: vec![0; n + 1],
            workspace,
            x: random_vector(n, rng),
        })
    }

    fn pivot(&self, index: usize, count: usize) -> usize {
        (self.pivots[index].unsigned_abs() as usize).clamp(1, count) - 1
    }

    /// L D Lᵀ x, where L is a product of interchanges and of elementary matrices for each block of
    /// D.
    fn through_blocks(&self) -> Vector {
        let n = self.a.cols;
        let mut y = self.x.clone();
        let mut blocks = Vec::<Range<usize>>::new();
        while let first = blocks.last().map_or(0, |block| block.end)
            && first < n
        {
            blocks.push(first..n.min(first + if self.pivots[first] < 0 { 2 } else { 1 }));
        }
        for block in &blocks {
            y.swap(block.end - 1, self.pivot(block.start, n));
            let columns: Vec<Vector> = block.clone().map(|col| self.a.column(col)).collect();
            let below = |column: &Vector| {
                (block.end..n)
                    .map(|row| column[row] * y[row])
                    .sum::<Complex64>()
            };
            let along: Vector = block
                .clone()
                .zip(&columns)
                .map(|(col, column)| y[col] + below(column))
                .collect();
            let d = |i: usize, j: usize| columns[i.min(j)][block.start + i.max(j)];
            (0..block.len()).for_each(|i| {
                y[block.start + i] = (0..block.len()).map(|j| d(i, j) * along[j]).sum()
            });
        }
        for block in blocks.into_iter().rev() {
            for col in block.clone() {
                let column = self.a.column(col);
                let factor = y[col];
                (block.end..n).for_each(|row| y[row] += column[row] * factor);
            }
            y.swap(block.end - 1, self.pivot(block.start, n));
        }
        y
    }

    /// The vector that A is applied to. For a Hessenberg or tridiagonal form H it is Q x, since A Q
    /// = Q H.
    fn argument_of_check(&self) -> Vector {
        if matches!(self.method, Factors::Hessenberg | Factors::Tridiagonal) {
            reflect(&self.a, &self.tau, 1, self.x.clone())
        } else {
            self.x.clone()
        }
    }

    /// A times that vector, by way of the factors.
    fn through_factors(&self) -> Vector {
        let a = &self.a;
        let x = &self.x;
        match self.method {
            Factors::Lu => {
                let upper = a.times(Upper, x);
                let mut y = upper.clone();
                a.each(Lower, |row, col, value| {
                    y[row] += value * upper[col] * f64::from(row != col)
                });
                (0..a.cols)
                    .rev()
                    .for_each(|row| y.swap(row, self.pivot(row, a.rows)));
                y
            }
            Factors::Cholesky => a.times(Lower, &a.mirrored_times(Lower, true, x)),
            Factors::Qr => reflect(a, &self.tau, 0, a.times(Upper, x)),
            Factors::PivotedQr => {
                let permuted: Vector = (0..a.cols).map(|col| x[self.pivot(col, a.cols)]).collect();
                reflect(a, &self.tau, 0, a.times(Upper, &permuted))
            }
            Factors::PivotedCholesky => {
                let permuted: Vector = (0..a.cols).map(|col| x[self.pivot(col, a.cols)]).collect();
                let product = a.times(Lower, &a.mirrored_times(Lower, true, &permuted));
                let mut y = x.clone();
                product
                    .into_iter()
                    .enumerate()
                    .for_each(|(row, value)| y[self.pivot(row, a.cols)] = value);
                y
            }
            Factors::Indefinite => self.through_blocks(),
            Factors::Hessenberg => {
                let mut y = a.times(Upper, x);
                a.each(Lower, |row, col, value| {
                    y[row] += value * x[col] * f64::from(row == col + 1)
                });
                reflect(a, &self.tau, 1, y)
            }
            Factors::Tridiagonal => {
                let mut y = vec![Complex64::ZERO; a.rows];
                a.each(Lower, |row, col, value| {
                    y[row] += value * x[col] * f64::from(row <= col + 1);
                    y[col] += value * x[row] * f64::from(row == col + 1);
                });
                reflect(a, &self.tau, 1, y)
            }
        }
    }
}

impl OnTriangle for Factorization {
    fn square(&mut self) -> &mut Dense {
        &mut self.a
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
            "n" | "ihi" => Int(self.a.cols),
            "ilo" => Int(1),
            "rcond" => Number(Scalar::real(-1.0)),
            "rank" => Array(self.pivots[self.a.cols..].as_mut_ptr() as usize),
            "a" => self.a.argument(),
            "tau" => self.tau.argument(),
            "w" => self.bands.column_argument(0),
            "wi" => self.bands.column_argument(1),
            "ipiv" | "jpvt" => Array(self.pivots.as_mut_ptr() as usize),
            _ => self.workspace.argument(parameter),
        }
    }

    fn error(&self) -> f64 {
        let error = || {
            relative_error(
                &self.through_factors(),
                &self.input.times(Full, &self.argument_of_check()),
            )
        };
        self.workspace.unless_failed(error) / self.a.roundoff()
    }

    fn resident(&mut self, pipeline: &mut Pipeline) -> Result<f64> {
        let input = self.input.upload(pipeline)?;
        let precision = input.precision();
        let n = input.cols();
        pipeline.require(Feature::Solver, precision)?;
        let a = pipeline.scratch(precision, input.rows(), n)?;
        let factor = match self.method {
            Factors::Lu => Factor::Getrf {
                a,
                pivots: pipeline.scratch_integers(n)?,
            },
            Factors::Cholesky => Factor::Potrf {
                a: a.with_part(Lower),
                info: pipeline.scratch_integers(1)?,
            },
            Factors::Qr => Factor::Geqrf {
                a,
                tau: pipeline.scratch(precision, n, 1)?,
            },
            Factors::Indefinite => Factor::Sytrf {
                a: a.with_part(Lower),
                pivots: pipeline.scratch_integers(n)?,
            },
            Factors::PivotedQr
            | Factors::PivotedCholesky
            | Factors::Hessenberg
            | Factors::Tridiagonal => {
                return Err(Error::Unsupported);
            }
        };
        time_factorization(pipeline, input, a, factor)
    }
}
