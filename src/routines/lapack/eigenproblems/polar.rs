//! The SVD of a square matrix of any rank, from its polar decomposition A = X H. The eigenvalues of
//! H are the singular values, its eigenvectors are V, and U = X V.
//!
//! X comes from Halley's iteration with the weights of Nakatsukasa, Bai and Gygi. Their first steps
//! need a QR, which is stable for a singular matrix only with pivoting. So we take more steps with
//! smaller weights, each by a Cholesky factorization of a matrix that is well conditioned.

use super::traces::squared_norm;
use crate::device::{Factor, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Op, Part, Side};
use crate::routines::lapack::linear_equations::blocked_cholesky;
use crate::routines::steps::{OnGpu, Steps, degenerate_unless, descending};

/// The weights for this bound give a matrix with a condition number under 100 to factor.
const LEAST_BOUND: f64 = 0.05;

/// One step, which takes each singular value x to x (a + b x²) / (1 + c x²).
#[derive(Clone, Copy)]
struct Weights {
    a: f64,
    b: f64,
    c: f64,
}

impl Weights {
    /// Those that bring the values between `bound` and 1 closest to 1.
    fn best_for(bound: f64) -> Self {
        let square = bound * bound;
        let d = (4.0 * (1.0 - square) / (square * square)).cbrt();
        let root = (1.0 + d).sqrt();
        let a = root + (8.0 - 4.0 * d + 8.0 * (2.0 - square) / (square * root)).sqrt() / 2.0;
        let b = (a - 1.0).powi(2) / 4.0;
        Self {
            a,
            b,
            c: a + b - 1.0,
        }
    }

    fn apply(self, x: f64) -> f64 {
        x * (self.a + self.b * x * x) / (1.0 + self.c * x * x)
    }
}

/// The steps that bring every value from `bound` up to within a few roundoffs of 1.
fn schedule(mut bound: f64, epsilon: f64) -> Vec<Weights> {
    let mut all = Vec::new();
    while 1.0 - bound > 4.0 * epsilon {
        let weights = Weights::best_for(bound.max(LEAST_BOUND));
        bound = weights.apply(bound);
        all.push(weights);
    }
    all
}

/// `c = alpha op(a) + beta c`
fn add(steps: &mut Steps, alpha: f64, op: Op, a: OnGpu, beta: f64, c: OnGpu) {
    steps.launch(Kernel::Add {
        alpha: Scalar::real(alpha),
        op,
        a,
        beta: Scalar::real(beta),
        c,
    });
}

/// Leaves X in `x`, and overwrites the two `spare` matrices. X is shorter than 1 only in directions
/// whose singular values are below a roundoff of the largest.
fn polar_factor(steps: &mut Steps, a: OnGpu, x: OnGpu, spare: [OnGpu; 2]) -> Result<()> {
    let [gram, solved] = spare;
    let precision = a.precision();
    let order = a.rows();
    let norm = squared_norm(steps, a)?.sqrt();
    degenerate_unless(norm > 0.0)?;
    steps.zero(x);
    add(steps, norm.recip(), Op::Plain, a, 1.0, x);

    let ones = steps.load_values(precision, order, 1, |_, _| Scalar::ONE)?;
    let lower = gram.with_part(Part::Lower);
    // The largest singular value is at least the norm over this root.
    let bound = precision.epsilon() / (order as f64).sqrt();
    for Weights { a, b, c } in schedule(bound, precision.epsilon()) {
        // X becomes (b / c) X + (a − b / c) X (I + c Xᴴ X)⁻¹.
        steps.zero(gram);
        steps.copy(Op::Transpose, ones, gram.diagonal());
        steps.launch(Kernel::Gram {
            alpha: Scalar::real(c),
            op: Op::Adjoint,
            a: x,
            beta: Scalar::ONE,
            c: lower,
        });
        blocked_cholesky::factor_on_device(steps, lower)?;
        steps.copy(Op::Plain, x, solved);
        for op in [Op::Adjoint, Op::Plain] {
            steps.launch(Kernel::Trsm {
                side: Side::Right,
                alpha: Scalar::ONE,
                op,
                unit: false,
                a: lower,
                b: solved,
            });
        }
        add(steps, a - b / c, Op::Plain, solved, b / c, x);
    }
    Ok(())
}

/// Returns the singular values, and fills any `vectors` with U and Vᴴ. It destroys `a`. The caller
/// is to verify the result.
pub fn svd(steps: &mut Steps, a: OnGpu, vectors: Option<(OnGpu, OnGpu)>) -> Result<Vec<f64>> {
    let (u, vh) = match vectors {
        Some(both) => both,
        None => (steps.like(Op::Plain, a)?, steps.like(Op::Plain, a)?),
    };
    let x = steps.like(Op::Plain, a)?;
    polar_factor(steps, a, x, [u, vh])?;

    // The Hermitian part of −Xᴴ A, whose eigenvalues come in the order of the singular values.
    let product = u;
    let negated = a;
    steps.multiply(Op::Adjoint, x, a, Scalar::ZERO, product);
    steps.zero(negated);
    add(steps, -0.5, Op::Plain, product, 1.0, negated);
    add(steps, -0.5, Op::Adjoint, product, 1.0, negated);
    let w = steps.scratch(a.precision().real(), a.rows(), 1)?;
    steps.factor(Factor::Syevd {
        a: negated.with_part(Part::Lower),
        w,
        vectors: vectors.is_some(),
    });
    // Only a value that is zero to rounding error can have the other sign, and change its place.
    let mut values = steps.fetch_spectrum(w, f64::total_cmp)?;
    values.iter_mut().for_each(|value| *value = value.abs());
    values.sort_by(descending);

    if vectors.is_some() {
        let v = negated;
        steps.copy(Op::Adjoint, v, vh);
        steps.multiply(Op::Plain, x, v, Scalar::ZERO, u);
        orthonormalize(steps, u)?;
    }
    Ok(values)
}

/// Keeps the leading columns that are orthonormal already, and completes them to a basis.
fn orthonormalize(steps: &mut Steps, u: OnGpu) -> Result<()> {
    let tau = steps.scratch(u.precision(), u.cols(), 1)?;
    steps.geqrf(u, tau)?;
    let pivots = steps.copy_of(Op::Transpose, u.diagonal())?;
    let pivots = steps.fetch(pivots)?;
    let signs = steps.load_values(u.precision(), u.cols(), 1, |at, _| {
        Scalar::real(pivots.get(at, 0).re.signum())
    })?;
    steps.orgqr(u, tau)?;
    steps.launch(Kernel::ScaleColumns { a: u, by: signs });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_above_the_bound_reaches_1_by_well_conditioned_steps() {
        for (epsilon, most_steps) in [(f64::EPSILON, 17), (f32::EPSILON.into(), 10)] {
            let bound = epsilon / 100.0;
            let all = schedule(bound, epsilon);
            assert!(all.len() <= most_steps, "{}", all.len());
            assert!(all.iter().all(|weights| weights.c < 99.0));
            for share in 0..=1000 {
                let start = bound.powf(f64::from(share) / 1000.0);
                let end = all.iter().fold(start, |x, weights| weights.apply(x));
                assert!((end - 1.0).abs() <= 8.0 * epsilon, "{start} {end}");
            }
        }
    }
}
