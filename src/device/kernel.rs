//! The computations a device can run. Sizes and precision come from the views.

use crate::matrix::{Gpu, Matrix, Op, Side};
use crate::scalar::Scalar;

type M = Matrix<Gpu>;

/// Kernels that not every installation has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Every [`Factor`] but `Geev`.
    Solver,
    GeneralEigen,
}

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    /// `C = alpha op(A) op(B) + beta C`
    Gemm {
        alpha: Scalar,
        op_a: Op,
        a: M,
        op_b: Op,
        b: M,
        beta: Scalar,
        c: M,
    },
    /// `C = alpha A B + beta C`, or with A on the right, where `a` stores one triangle of A.
    Symm {
        side: Side,
        hermitian: bool,
        alpha: Scalar,
        a: M,
        b: M,
        beta: Scalar,
        c: M,
    },
    /// `C = alpha op(A) op(A)ᴴ + beta C`, on the triangle that `c` stores. The scalars are real.
    Gram {
        alpha: Scalar,
        op: Op,
        a: M,
        beta: Scalar,
        c: M,
    },
    /// `B = alpha op(A)⁻¹ B`, or with A on the right, for the triangle that `a` stores.
    Trsm {
        side: Side,
        alpha: Scalar,
        op: Op,
        unit: bool,
        a: M,
        b: M,
    },
    /// `C = alpha op(A) B`, likewise. `c` may be `b`.
    Trmm {
        side: Side,
        alpha: Scalar,
        op: Op,
        unit: bool,
        a: M,
        b: M,
        c: M,
    },
    /// `A = A diag(by)`
    ScaleColumns {
        a: M,
        by: M,
    },
    Zero {
        c: M,
    },
    /// `to = op(from)`, over the whole rectangle.
    Copy {
        op: Op,
        from: M,
        to: M,
    },
    /// Copies the square triangle that `from` stores, and leaves the rest of `to`.
    CopyTriangle {
        from: M,
        to: M,
    },
    Factor(Factor),
}

impl Kernel {
    /// `C = op(A) op(A)ᴴ`
    pub fn gram(op: Op, a: M, c: M) -> Self {
        Self::Gram { alpha: Scalar::ONE, op, a, beta: Scalar::ZERO, c }
    }

    /// `C = op(A) B`, for the triangle that `a` stores.
    pub fn multiply(op: Op, unit: bool, a: M, b: M, c: M) -> Self {
        Self::Trmm { side: Side::Left, alpha: Scalar::ONE, op, unit, a, b, c }
    }

    /// Whether queueing it keeps the thread busy for long, as cuSOLVER's hundreds of small kernels do.
    pub fn is_slow_to_launch(&self) -> bool {
        matches!(self, Self::Factor(Factor::Ormqr { .. }))
    }

    /// `B = op(A)⁻¹ B`
    pub fn solve(op: Op, unit: bool, a: M, b: M) -> Self {
        Self::Trsm { side: Side::Left, alpha: Scalar::ONE, op, unit, a, b }
    }
}

/// LAPACK's routines, in LAPACK's storage formats. Vectors are single columns, and pivots are 32-bit
/// integers in a single-precision view. A nonzero `info` becomes `Error::Degenerate`. A Hermitian
/// matrix is given by its lower triangle, with a real diagonal.
#[derive(Clone, Copy, Debug)]
pub enum Factor {
    Getrf {
        a: M,
        pivots: M,
    },
    Getrs {
        op: Op,
        a: M,
        pivots: M,
        b: M,
    },
    Potrf {
        a: M,
    },
    /// Leaves `info` on the device instead, as one 32-bit integer, so that its launch does not wait for it.
    QueuedPotrf {
        a: M,
        info: M,
    },
    Geqrf {
        a: M,
        tau: M,
    },
    Orgqr {
        a: M,
        tau: M,
    },
    Ormqr {
        side: Side,
        op: Op,
        a: M,
        tau: M,
        c: M,
    },
    Syevd {
        a: M,
        w: M,
        vectors: bool,
    },
    /// For a real matrix, `w` has the real parts and then the imaginary ones.
    Geev {
        a: M,
        w: M,
        right: Option<M>,
    },
    /// Of a square matrix, which it destroys. The vectors are U and Vᴴ.
    Svd {
        a: M,
        s: M,
        vectors: Option<(M, M)>,
    },
}
