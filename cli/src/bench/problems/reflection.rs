//! orgqr, ormqr, orgtr and ormtr, checked by reflecting one vector.

use super::dense::{Dense, Vector, random_vector, relative_error};
use super::workspace::Workspace;
use super::{Case, Problem};
use num_complex::Complex64;
use offblas_core::cpu::fortran::Argument;
use offblas_core::cpu::fortran::Argument::*;
use offblas_core::matrix::Part::{Full, Lower};

#[derive(Clone, Copy, PartialEq)]
pub enum Reflectors {
    Generate,
    Apply,
}

/// Q y, for reflectors that start so many rows `below` the diagonal.
pub fn reflect(reflectors: &Dense, tau: &Dense, below: usize, mut y: Vector) -> Vector {
    for (col, tau) in tau
        .column(0)
        .into_iter()
        .enumerate()
        .take(y.len() - below)
        .rev()
    {
        let mut v = reflectors.column(col).split_off(col + below);
        let col = col + below;
        v[0] = Complex64::ONE;
        let dot: Complex64 = v.iter().zip(&y[col..]).map(|(v, y)| v.conj() * y).sum();
        y[col..]
            .iter_mut()
            .zip(v)
            .for_each(|(y, v)| *y -= tau * dot * v);
    }
    y
}

pub struct Reflection {
    /// Those to be applied. Those to be formed into Q are in the `input`.
    reflectors: Option<Dense>,
    tau: Dense,
    input: Dense,
    result: Dense,
    workspace: Workspace,
    x: Vector,
    expected: Vector,
}

impl Reflection {
    pub fn new(case: &Case, task: Reflectors) -> Option<Self> {
        let precision = case.name.precision;
        let rng = &mut fastrand::Rng::with_seed(1);
        // The reflectors of a tridiagonal form start one row below the diagonal.
        let (m, n, k, below) = match case.dims[..] {
            [m, n, k] => (m, n, k, 0),
            [m, n] => (m, n, m - 1, 1),
            [n] => (n, n, n - 1, 1),
            _ => return None,
        };
        let input = Dense::random(precision, m, n, rng)?;
        let x = random_vector(n, rng);
        let (reflectors, before) = match task {
            Reflectors::Apply => (
                Some(Dense::random(precision, m, k + below, rng)?),
                input.times(Full, &x),
            ),
            Reflectors::Generate => (None, [&x[..], &vec![Complex64::ZERO; m - n]].concat()),
        };
        let stored = reflectors.as_ref().unwrap_or(&input);
        let mut squares = vec![1.0; stored.cols];
        stored.each(Lower, |row, col, value| {
            squares[col] += value.norm_sqr() * f64::from(row > col + below)
        });
        let mut tau = Dense::blank(precision, k, 1)?;
        tau.set_real_parts(|index| 2.0 / squares[index]);
        let result = Dense::blank(precision, m, n)?;
        let workspace = Workspace::new(m, n, 0)?;
        Some(Self {
            expected: reflect(stored, &tau, below, before),
            reflectors,
            tau,
            input,
            result,
            workspace,
            x,
        })
    }
}

impl Problem for Reflection {
    fn reset(&mut self) {
        self.result.assign(&self.input);
    }

    fn argument(&mut self, parameter: &str) -> Argument {
        match parameter {
            "side" | "uplo" => Letter(b'L'),
            "trans" => Letter(b'N'),
            "m" | "lda" | "ldc" => Int(self.input.rows),
            "n" => Int(self.input.cols),
            "k" => Int(self.tau.rows),
            "a" => self
                .reflectors
                .as_mut()
                .unwrap_or(&mut self.result)
                .argument(),
            "c" => self.result.argument(),
            "tau" => self.tau.argument(),
            _ => self.workspace.argument(parameter),
        }
    }

    fn error(&self) -> f64 {
        let error = || relative_error(&self.result.times(Full, &self.x), &self.expected);
        self.workspace.unless_failed(error) / self.result.roundoff().max(self.tau.roundoff())
    }
}
