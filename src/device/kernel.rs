//! The computations a device can run. Sizes and precision come from the views.

use super::batched::Batched;
use super::int_vector::IntVector;
use crate::matrix::scalar::Scalar;
use crate::matrix::{Datatype, Gpu, Matrix, Op, Side};

type M = Matrix<Gpu>;

/// Kernels that not every installation has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Every [`Factor`] but `Geev`.
    Solver,
    GeneralEigen,
    BatchedEigen,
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
    /// The other triangle may be overwritten.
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
    /// `to = diag(by) from`
    ScaleRows {
        from: M,
        by: M,
        to: M,
    },
    /// The only kernel whose matrix may be a column of integers.
    Zero {
        c: M,
    },
    /// Zeroes the square triangle that `c` stores.
    ZeroTriangle {
        c: M,
    },
    /// `to = op(from)`, over the whole rectangle.
    Copy {
        op: Op,
        from: M,
        to: M,
    },
    /// `C = alpha op(A) + beta C`, likewise. `c` is read even if beta is zero.
    Add {
        alpha: Scalar,
        op: Op,
        a: M,
        beta: Scalar,
        c: M,
    },
    /// Copies the square triangle that `from` stores, and leaves the rest of `to`.
    CopyTriangle {
        from: M,
        to: M,
    },
    Factor(Factor),
    Batched(Batched),
}

impl Kernel {
    /// Every matrix that it reads or writes. The first has the kernel's precision.
    pub fn matrices(&self) -> Vec<M> {
        use Factor::*;
        match *self {
            Self::Gemm { a, b, c, .. }
            | Self::Symm { a, b, c, .. }
            | Self::Trmm { a, b, c, .. } => vec![a, b, c],
            Self::Gram { a, c: b, .. }
            | Self::Add { a, c: b, .. }
            | Self::Trsm { a, b, .. }
            | Self::ScaleColumns { a, by: b } => vec![a, b],
            Self::Copy { from, to, .. } | Self::CopyTriangle { from, to } => vec![from, to],
            Self::ScaleRows { from, by, to } => vec![from, by, to],
            Self::Batched(batched) => batched.matrices(),
            Self::Zero { c } | Self::ZeroTriangle { c } => vec![c],
            Self::Factor(factor) => match factor {
                Getrf { a, pivots } | Sytrf { a, pivots } | Laswp { a, pivots } => {
                    vec![a, pivots.column()]
                }
                Potrf { a, info } => vec![a, info.column()],
                Syevd { a, w, .. } => vec![a, w],
                Sytrd { a, d, e, tau } => vec![a, d, e, tau],
                Geqrf { a, tau } | Orgqr { a, tau } => vec![a, tau],
                Getrs { a, pivots, b, .. } => vec![a, pivots.column(), b],
                Ormqr { a, tau, c, .. } => vec![a, tau, c],
                Geev { a, w, right } => [a, w].into_iter().chain(right).collect(),
                Svd {
                    a,
                    s,
                    vectors,
                    info,
                } => [a, s, info.column()]
                    .into_iter()
                    .chain(vectors.into_iter().flat_map(<[M; 2]>::from))
                    .collect(),
            },
        }
    }

    /// Whether the shapes and precisions agree, so that it stays within its matrices.
    pub fn is_consistent(&self) -> bool {
        use Factor::*;
        let Datatype::Float(precision) = self.matrices()[0].datatype() else {
            return matches!(self, Self::Zero { .. });
        };
        let is = |m: M, shape| (m.rows(), m.cols()) == shape && m.datatype() == precision.into();
        let stands_beside =
            |a, side, b: M| is(a, (b.length(side), b.length(side))) && is(b, (b.rows(), b.cols()));
        let holds_reals = |m: M, length| {
            (m.rows(), m.cols()) == (length, 1) && m.datatype() == precision.real().into()
        };
        let square = |a: M| (a.rows(), a.rows());
        let short = |a: M| a.rows().min(a.cols());
        match *self {
            Self::Gemm {
                op_a,
                a,
                op_b,
                b,
                c,
                ..
            } => {
                let (m, k) = op_a.orient(a.rows(), a.cols());
                is(b, op_b.orient(k, c.cols())) && is(c, (m, c.cols()))
            }
            Self::Symm { side, a, b, c, .. } | Self::Trmm { side, a, b, c, .. } => {
                stands_beside(a, side, b) && is(c, (b.rows(), b.cols()))
            }
            Self::Gram { op, a, c, .. } => {
                is(c, square(c)) && op.orient(a.rows(), a.cols()).0 == c.rows()
            }
            Self::Trsm { side, a, b, .. } => stands_beside(a, side, b),
            Self::ScaleColumns { a, by } => is(by, (a.cols(), 1)),
            Self::ScaleRows { from, by, to } => {
                is(by, (from.rows(), 1)) && is(to, (from.rows(), from.cols()))
            }
            Self::Batched(batched) => batched.is_consistent(),
            Self::Zero { .. } => true,
            Self::ZeroTriangle { c } => is(c, square(c)),
            Self::Copy { op, from, to } => is(to, op.orient(from.rows(), from.cols())),
            Self::Add { op, a, c, .. } => is(c, op.orient(a.rows(), a.cols())),
            Self::CopyTriangle { from, to } => is(from, square(from)) && is(to, square(from)),
            Self::Factor(factor) => match factor {
                Getrf { a, pivots } => pivots.length() == short(a),
                Getrs { a, pivots, b, .. } => {
                    stands_beside(a, Side::Left, b) && pivots.length() == a.rows()
                }
                Laswp { a, pivots } => pivots.length() <= a.rows(),
                Sytrf { a, pivots } => is(a, square(a)) && pivots.length() == a.rows(),
                Potrf { a, info } => is(a, square(a)) && info.length() == 1,
                Geqrf { a, tau } => is(tau, (short(a), 1)),
                Orgqr { a, tau } => {
                    is(tau, (tau.rows(), 1)) && tau.rows() <= a.cols() && a.cols() <= a.rows()
                }
                Ormqr {
                    side, a, tau, c, ..
                } => {
                    is(tau, (short(a), 1))
                        && is(a, (c.length(side), short(a)))
                        && is(c, (c.rows(), c.cols()))
                }
                Syevd { a, w, .. } => is(a, square(a)) && holds_reals(w, a.rows()),
                Sytrd { a, d, e, tau } => {
                    let count = a.rows() - 1;
                    is(a, square(a))
                        && holds_reals(d, a.rows())
                        && holds_reals(e, count)
                        && is(tau, (count, 1))
                }
                Geev { a, w, right } => {
                    let values = a.rows() * if precision.is_complex() { 1 } else { 2 };
                    is(w, (values, 1)) && [a].into_iter().chain(right).all(|m| is(m, square(a)))
                }
                Svd {
                    a,
                    s,
                    vectors,
                    info,
                } => {
                    let are_square =
                        vectors.is_none_or(|(u, vh)| is(u, square(a)) && is(vh, square(a)));
                    is(a, square(a)) && are_square && holds_reals(s, a.rows()) && info.length() == 1
                }
            },
        }
    }

    /// `C = op(A) op(A)ᴴ`
    pub fn gram(op: Op, a: M, c: M) -> Self {
        Self::Gram {
            alpha: Scalar::ONE,
            op,
            a,
            beta: Scalar::ZERO,
            c,
        }
    }

    /// `C = op(A) B`, for the triangle that `a` stores.
    pub fn multiply(op: Op, unit: bool, a: M, b: M, c: M) -> Self {
        Self::Trmm {
            side: Side::Left,
            alpha: Scalar::ONE,
            op,
            unit,
            a,
            b,
            c,
        }
    }

    /// `C = alpha op(A) op(B) + beta C`
    pub fn gemm(alpha: Scalar, (op_a, a): (Op, M), (op_b, b): (Op, M), beta: Scalar, c: M) -> Self {
        Self::Gemm {
            alpha,
            op_a,
            a,
            op_b,
            b,
            beta,
            c,
        }
    }

    /// Zeroes what a square `c` of two rows or more does not store. The check of an emulated
    /// product reads a whole rectangle, so there must be no garbage in it.
    pub fn zero_other_triangle(c: M) -> Self {
        let other = c.with_part(c.transposed().part());
        Self::ZeroTriangle { c: other.strict() }
    }

    /// Whether it leaves alone the workspace that a panel's factorization uses.
    pub fn can_run_beside_panel(&self) -> bool {
        match self {
            Self::Factor(factor) => matches!(factor, Factor::Laswp { .. }),
            Self::CopyTriangle { .. } | Self::ZeroTriangle { .. } | Self::Batched(_) => false,
            _ => true,
        }
    }

    /// Whether queueing it keeps the thread busy for long, as cuSOLVER's hundreds of small kernels
    /// do.
    pub fn is_slow_to_launch(&self) -> bool {
        matches!(self, Self::Factor(Factor::Ormqr { .. }))
    }

    /// `B = op(A)⁻¹ B`
    pub fn solve(op: Op, unit: bool, a: M, b: M) -> Self {
        Self::Trsm {
            side: Side::Left,
            alpha: Scalar::ONE,
            op,
            unit,
            a,
            b,
        }
    }
}

/// LAPACK's routines, in LAPACK's storage formats. Vectors are single columns. A nonzero `info`
/// becomes `Error::Degenerate`. A Hermitian matrix is given by its lower triangle, with a real
/// diagonal.
#[derive(Clone, Copy, Debug)]
pub enum Factor {
    Getrf {
        a: M,
        pivots: IntVector,
    },
    Getrs {
        op: Op,
        a: M,
        pivots: IntVector,
        b: M,
    },
    /// Interchanges each of the first rows in turn with the row that its pivot names, which is not
    /// above it.
    Laswp {
        a: M,
        pivots: IntVector,
    },
    /// Of a symmetric matrix, on the triangle that `a` stores.
    Sytrf {
        a: M,
        pivots: IntVector,
    },
    /// Leaves `info` on the device instead, so that its launch does not wait for it.
    Potrf {
        a: M,
        info: IntVector,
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
    Sytrd {
        a: M,
        d: M,
        e: M,
        tau: M,
    },
    /// For a real matrix, `w` has the real parts and then the imaginary ones.
    Geev {
        a: M,
        w: M,
        right: Option<M>,
    },
    /// Of a square matrix, which it leaves as it is. The vectors are U and Vᴴ. It declines a matrix
    /// that is close to singular, by leaving an `info` of 1 and no results.
    Svd {
        a: M,
        s: M,
        vectors: Option<(M, M)>,
        info: IntVector,
    },
}
