//! `cov`, `var` and Pearson's `cor` of a large matrix with no missing value, by centring and
//! products.
//!
//! R sums in extended precision, and its users rely on that: `solve` knows a singular covariance
//! matrix only by its last bits. So the sums here have more digits than R's, and are then rounded
//! in the same steps.

use super::cross_products::{Corrections, Sides, sum_products};
use super::dimnames::{Side, copy_dimnames};
use super::double_double::DoubleDouble;
use super::layer::R;
use super::object::{Frame, Object, Reals};
use super::variable::Variable;
use crate::clients::policy::{is_worthwhile, reported, threshold};
use offblas_core::cpu::{Kernels, buffers};
use offblas_core::matrix::scalar::Scalar;
use offblas_core::matrix::{MatMut, MatRef};
use offblas_core::transfer::passes::Threads;
use std::sync::OnceLock;

/// With fewer products in all, for each variable in a row or for each pair, R's own loops take no
/// longer than the passes here.
const LEAST_TERMS: usize = 1 << 20;
const LEAST_PAIRS_PER_VARIABLE: usize = 12;
const LEAST_OBSERVATIONS: usize = 32;
/// What R's own loops take for each product, on the low side.
const R_TERM_SECONDS: f64 = 0.9e-9;
/// R's number for `use = "pairwise.complete.obs"`, and for the last of its choices.
const PAIRWISE: i32 = 3;
const LAST_USE: i32 = 5;

/// Which of R's computations is wanted.
#[derive(Clone, Copy)]
struct Statistic {
    is_cor: bool,
    /// R then keeps the means and the standard deviations in extended precision too.
    is_pairwise: bool,
    /// R's `NA`, for a correlation with a constant.
    missing: f64,
}

pub fn cov<'f>(r: &R, frame: &'f Frame, arguments: [Object<'f>; 4]) -> Option<Object<'f>> {
    covariance(r, frame, arguments, false)
}

pub fn cor<'f>(r: &R, frame: &'f Frame, arguments: [Object<'f>; 4]) -> Option<Object<'f>> {
    covariance(r, frame, arguments, true)
}

fn covariance<'f>(
    r: &R,
    frame: &'f Frame,
    [x, given, na_use, kendall]: [Object<'f>; 4],
    is_cor: bool,
) -> Option<Object<'f>> {
    let is_symmetric = given.is_nil();
    let y = if is_symmetric { x } else { given };
    if [x, y].iter().any(|it| !it.is_numeric() || it.is_factor()) {
        return None;
    }
    let (n, p) = x.sides()?;
    let (rows_y, q) = y.sides()?;
    let na_use = na_use.as_integer();
    let is_pearsons = (1..=LAST_USE).contains(&na_use) && kendall.as_integer() == 0;
    if n != rows_y || n <= 1 || p * q == 0 || !is_pearsons {
        return None;
    }
    let has_enough_of_each = p * q >= threshold(LEAST_PAIRS_PER_VARIABLE) * (p + q)
        && n >= threshold(LEAST_OBSERVATIONS);
    let terms = if has_enough_of_each {
        n.saturating_mul(p * q)
    } else {
        0
    };
    if !is_worthwhile(terms, LEAST_TERMS) {
        return None;
    }

    let a = x.reals(n, p);
    let b = (!is_symmetric).then(|| y.reals(n, q));
    let (result, c) = frame.new_matrix(p, q);
    let statistic = Statistic {
        is_cor,
        is_pairwise: na_use == PAIRWISE,
        missing: frame.na(),
    };
    let pairs = (p * q) as f64 / if is_symmetric { 2.0 } else { 1.0 };
    let plain_seconds = pairs * n as f64 * R_TERM_SECONDS;
    let function = if is_cor { "cor" } else { "cov" };
    let has_constant = reported(function, plain_seconds, || compute(r, statistic, a, b, c))?;
    copy_dimnames(
        frame,
        result,
        [Side::columns_of(x), Side::columns_of(y)],
        false,
    );
    // R does not look at the diagonal of a symmetric result.
    if is_cor && has_constant && !(is_symmetric && p == 1) {
        frame.warn(c"stats", c"the standard deviation is zero");
    }
    Some(result)
}

fn variables(values: Reals<'_>, threads: Threads) -> Option<Vec<Variable<'_>>> {
    let view = values.view();
    let found: Vec<_> = (0..view.cols()).map(|_| OnceLock::new()).collect();
    let width = (1_usize << 16).div_ceil(view.rows());
    threads.cover(view.cols(), width, view.bytes(), |cols| {
        for col in cols {
            found[col].get_or_init(|| Variable::of(values.column(col)));
        }
    });
    found
        .into_iter()
        .map(|variable| variable.into_inner()?)
        .collect()
}

/// Says whether a variable is constant, or returns `None` to leave the call to R.
fn compute(r: &R, statistic: Statistic, a: Reals, b: Option<Reals>, mut c: MatMut) -> Option<bool> {
    let cpu = r.library.provider();
    // Three products by plain loops take longer than R's one.
    if cpu.kernels == Kernels::Reference {
        return None;
    }
    let threads = r.threads();
    let x = variables(a, threads)?;
    let y = match b {
        Some(b) => Some(variables(b, threads)?),
        None => None,
    };
    let sides = Sides {
        x: &x,
        y: y.as_deref(),
        observations: a.view().rows(),
    };
    let has_constant = x.iter().chain(sides.columns()).any(Variable::is_constant);
    // For pairs, R's mean of a constant column can be inexact, and it treats the diagonal
    // differently.
    if (has_constant && statistic.is_pairwise) || !buffers::suits_extra_calls(sides.bytes()) {
        return None;
    }
    let whole = c.raw().whole();
    let corrections =
        cpu.make_extra_calls(|| sum_products(&r.blas, sides, c.block(&whole), threads))?;
    Sums::new(statistic, sides, &corrections).finish(c.block(&whole), threads);
    if y.is_none() {
        threads.mirror(c);
    }
    Some(has_constant)
}

/// A variable with what R's result needs of it.
struct Moments {
    unit: f64,
    total: f64,
    /// By how many units the true mean exceeds the one that R would use.
    error_of_mean: f64,
    squares: DoubleDouble,
}

/// Turns sums of products about the variables' centres into the result.
struct Sums<'a> {
    statistic: Statistic,
    corrections: &'a Corrections,
    count: f64,
    per_degree_of_freedom: DoubleDouble,
    is_symmetric: bool,
    /// Those of the rows and of the columns.
    moments: [Vec<Moments>; 2],
}

impl<'a> Sums<'a> {
    fn new(statistic: Statistic, sides: Sides, corrections: &'a Corrections) -> Self {
        let moments = |variable: &Variable| Moments {
            unit: variable.unit,
            total: variable.total,
            error_of_mean: if statistic.is_pairwise {
                0.0
            } else {
                variable.rounding_of_mean()
            },
            squares: variable.squares,
        };
        let moments = [sides.x, sides.columns()].map(|side| side.iter().map(moments).collect());
        let count = sides.observations as f64;
        let per_degree_of_freedom = DoubleDouble::from(1.0) / (count - 1.0).into();
        Self {
            statistic,
            corrections,
            count,
            per_degree_of_freedom,
            is_symmetric: sides.y.is_none(),
            moments,
        }
    }

    /// In the two variables' units.
    #[inline]
    fn covariance(&self, products: DoubleDouble, a: &Moments, b: &Moments) -> DoubleDouble {
        let shift =
            self.count * (a.error_of_mean * b.error_of_mean) - a.total * b.total / self.count;
        (products + shift) * self.per_degree_of_freedom
    }

    /// The standard deviations of one side, as precise as R has them.
    fn deviations(&self, side: usize, exact: MatRef) -> Vec<DoubleDouble> {
        let deviation = |(at, moments): (usize, &Moments)| {
            if self.is_symmetric && !self.statistic.is_pairwise {
                let squares = self.corrections.added_to(exact.get(at, at).re, at, at);
                return self
                    .covariance(squares, moments, moments)
                    .high
                    .sqrt()
                    .into();
            }
            self.covariance(moments.squares, moments, moments).sqrt()
        };
        self.moments[side]
            .iter()
            .enumerate()
            .map(deviation)
            .collect()
    }

    /// Replaces the exact sums. Of a symmetric result, it writes only the upper triangle.
    fn finish(&self, sums: MatMut, threads: Threads) {
        let [by_row, by_col] = [0, 1].map(|side| self.deviations(side, sums.as_ref()));
        let element = |exact: f64, row: usize, col: usize| {
            let a = &self.moments[0][row];
            let b = &self.moments[1][col];
            let covariance = self.covariance(self.corrections.added_to(exact, row, col), a, b);
            let scale = a.unit * b.unit;
            if !self.statistic.is_cor {
                return covariance.high * scale + 0.0;
            }
            if self.is_symmetric && row == col {
                return 1.0;
            }
            if by_row[row].high == 0.0 || by_col[col].high == 0.0 {
                return self.statistic.missing;
            }
            let correlation = match self.statistic.is_pairwise {
                true => (covariance / (by_row[row] * by_col[col])).high,
                false => covariance.high / (by_row[row].high * by_col[col].high),
            };
            (correlation * scale.signum()).clamp(-1.0, 1.0) + 0.0
        };
        threads.map_strips(sums, |cols, mut strip| {
            for (at, col) in cols.enumerate() {
                for row in 0..if self.is_symmetric {
                    col + 1
                } else {
                    by_row.len()
                } {
                    strip.set(
                        row,
                        at,
                        Scalar::real(element(strip.as_ref().get(row, at).re, row, col)),
                    );
                }
            }
        });
    }
}
