//! Each family's argument checks, which are the reference's, what it computes, and its call for
//! row-major matrices.

use super::call::{Family, Task};
use super::factor::Factor;
use super::product::{Product, Symmetry, Term};
use super::triangular::Triangular;
use crate::cost::Reason;
use crate::matrix::scalar::Scalar;
use crate::matrix::{Host, Matrix, Op, Side};
use crate::routines::arguments::{Arguments, Array, INVALID};
use crate::routines::driver::{Strips, volume};
use crate::routines::source::{Checked, Source, op, side, size, triangle, wants};

/// OpenBLAS gives a real trsm or trmm to its threads if B has this many elements.
const THREADED_ELEMENTS: i64 = 1024;
/// It packs the triangle anew for each strip of B, so a larger one would make the strips slow.
const LARGEST_ORDER_FOR_STRIPS: i64 = 63;
/// One thread takes this many elements of B in less time than it takes to wait for one more.
const ELEMENTS_PER_THREAD: usize = 256;
/// Past this order, each element takes longer in proportion.
const SHORT_ORDER: usize = 32;

impl Source<'_> {
    fn a(&self, shape: (usize, usize)) -> Checked<Matrix<Host>> {
        self.matrix(Array::A, shape, self.lda)
    }

    fn b(&self, shape: (usize, usize)) -> Checked<Matrix<Host>> {
        self.matrix(Array::B, shape, self.ldb)
    }

    fn c(&self, shape: (usize, usize)) -> Checked<Matrix<Host>> {
        self.matrix(Array::C, shape, self.ldc)
    }

    /// A's `uplo` triangle as a factor on its `side`, and B.
    fn sided(&self, op: Op) -> Checked<(Factor<Host>, Matrix<Host>)> {
        let side = side(self.side)?;
        let b = self.b((size(self.m)?, size(self.n)?))?;
        let a = self
            .a((b.length(side), b.length(side)))?
            .with_part(triangle(self.uplo)?);
        Ok((Factor::new(a, op, side), b))
    }
}

#[inline(always)]
fn sided_volume(x: &Arguments) -> u64 {
    volume(
        x.m,
        x.n,
        if x.side.eq_ignore_ascii_case(&b'L') {
            x.m
        } else {
            x.n
        },
    )
}

/// The other of two letters.
#[inline(always)]
pub fn other(letter: u8, [one, another]: [u8; 2]) -> u8 {
    match letter {
        _ if letter == one => another,
        _ if letter == another => one,
        _ => INVALID,
    }
}

#[inline(always)]
fn on_the_other_side(x: Arguments) -> Arguments {
    Arguments {
        side: other(x.side, *b"LR"),
        uplo: other(x.uplo, *b"UL"),
        m: x.n,
        n: x.m,
        ..x
    }
}

/// `C = alpha op(A) op(B) + beta C`
#[derive(Clone, Copy)]
pub struct General;

impl Family for General {
    const SPLITS: bool = true;
    const DIMENSIONS: &[&str] = &["m", "n", "k"];

    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        volume(x.m, x.n, x.k)
    }

    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        Arguments {
            transa: x.transb,
            transb: x.transa,
            m: x.n,
            n: x.m,
            a: x.b,
            lda: x.ldb,
            b: x.a,
            ldb: x.lda,
            ..x
        }
    }

    fn check(x: &Source) -> Checked<Task> {
        let op_a = op(x.transa)?;
        let op_b = op(x.transb)?;
        let m = size(x.m)?;
        let n = size(x.n)?;
        let k = size(x.k)?;
        let a = x.a(op_a.orient(m, k))?;
        let b = x.b(op_b.orient(k, n))?;
        let c = x.c((m, n))?;
        let term = Term::new(
            x.alpha,
            Factor::new(a, op_a, Side::Left),
            Factor::new(b, op_b, Side::Right),
        );
        Ok(Task::Product(Product::new(&[term], x.beta, c)))
    }
}

/// `C = alpha A B + beta C`, or with A on the right, where one triangle of A is stored.
#[derive(Clone, Copy)]
pub struct Symmetric<const HERMITIAN: bool>;

impl<const HERMITIAN: bool> Family for Symmetric<HERMITIAN> {
    const DIMENSIONS: &[&str] = &["m", "n"];

    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        sided_volume(x)
    }

    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        on_the_other_side(x)
    }

    fn check(x: &Source) -> Checked<Task> {
        let (a, b) = x.sided(Op::Plain)?;
        let c = x.c((size(x.m)?, size(x.n)?))?;
        let product = Product::new(&[Term::with_plain(x.alpha, a, b)], x.beta, c);
        let symmetry = if product.inner() == 0 {
            Symmetry::None
        } else {
            Symmetry::Factor(a.side)
        };
        Ok(Task::Product(Product {
            symmetry,
            hermitian: HERMITIAN,
            ..product
        }))
    }
}

/// `C = alpha op(A) op(A)ᵀ + beta C` on one triangle of C, or with two terms, `op(A) op(B)ᵀ` and
/// its transpose.
#[derive(Clone, Copy)]
pub struct RankK<const HERMITIAN: bool, const TERMS: usize>;

impl<const HERMITIAN: bool, const TERMS: usize> Family for RankK<HERMITIAN, TERMS> {
    const DIMENSIONS: &[&str] = &["n", "k"];

    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        volume(x.n, x.n, x.k)
    }

    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        let trans = if x.transa == b'C' && !x.name.precision.is_complex() {
            b'T'
        } else {
            x.transa
        };
        let (pair, alpha) = if HERMITIAN {
            (*b"NC", x.alpha.conjugate())
        } else {
            (*b"NT", x.alpha)
        };
        Arguments {
            uplo: other(x.uplo, *b"UL"),
            transa: other(trans, pair),
            alpha,
            ..x
        }
    }

    fn check(x: &Source) -> Checked<Task> {
        let mirror = if HERMITIAN {
            Op::Adjoint
        } else {
            Op::Transpose
        };
        let (left, right) = match op(x.transa)? {
            Op::Plain => (Op::Plain, mirror),
            op if op == mirror || !x.name.precision.is_complex() => (mirror, Op::Plain),
            _ => return Err(Reason::Invalid),
        };
        let part = triangle(x.uplo)?;
        let n = size(x.n)?;
        let k = size(x.k)?;
        let (a, b, c) = {
            let a = x.a(left.orient(n, k))?;
            (
                a,
                if TERMS == 2 {
                    x.b(left.orient(n, k))?
                } else {
                    a
                },
                x.c((n, n))?,
            )
        };
        let term = |alpha, a, b| {
            Term::new(
                alpha,
                Factor::new(a, left, Side::Left),
                Factor::new(b, right, Side::Right),
            )
        };
        let terms = [
            term(x.alpha, a, b),
            term(
                if HERMITIAN {
                    x.alpha.conjugate()
                } else {
                    x.alpha
                },
                b,
                a,
            ),
        ];
        let product = Product::new(&terms[..TERMS], x.beta, c.with_part(part));
        Ok(Task::Product(Product {
            symmetry: Symmetry::Result,
            hermitian: HERMITIAN,
            ..product
        }))
    }
}

/// `B = alpha op(A) B`, or with A on the right, or with its inverse if this `SOLVES`. A is
/// triangular.
#[derive(Clone, Copy)]
pub struct Triangle<const SOLVES: bool>;

impl<const SOLVES: bool> Family for Triangle<SOLVES> {
    const DIMENSIONS: &[&str] = &["m", "n"];

    /// Only real kernels are fast enough, and of trsm's only that for an upper `op(A)` on the
    /// right, which is the one that a Cholesky factorization uses.
    #[inline(always)]
    fn strips(x: &Arguments) -> Option<Strips> {
        let is = |letter: u8, wanted: u8| letter.eq_ignore_ascii_case(&wanted);
        let elements = x.m.saturating_mul(x.n);
        let order = if is(x.side, b'L') { x.m } else { x.n };
        let is_fast = !SOLVES || (is(x.side, b'R') && is(x.uplo, b'U') == is(x.transa, b'N'));
        let is_threaded = !x.name.precision.is_complex() && elements >= THREADED_ELEMENTS;
        if !is_threaded || !is_fast || !(1..=LARGEST_ORDER_FOR_STRIPS).contains(&order) {
            return None;
        }
        let most = ((THREADED_ELEMENTS - 1) / order) as usize;
        let weight = (elements as usize).saturating_mul(SHORT_ORDER.max(order as usize));
        Some(Strips {
            // The kernels take 8 vectors at a time, or a fraction of that.
            width: most - most % 8,
            least_threads: weight.div_ceil(SHORT_ORDER * ELEMENTS_PER_THREAD),
        })
    }

    #[inline(always)]
    fn volume(x: &Arguments) -> u64 {
        sided_volume(x)
    }

    #[inline(always)]
    fn transposed(x: Arguments) -> Arguments {
        on_the_other_side(x)
    }

    fn check(x: &Source) -> Checked<Task> {
        let (a, b) = x.sided(op(x.transa)?)?;
        let unit = wants(x.diag, b'U')?;
        Ok(match x.alpha {
            // B becomes zero, and nothing is read.
            Scalar::ZERO => Task::Product(Product::new(
                &[Term::with_plain(x.alpha, a, b)],
                Scalar::ZERO,
                b,
            )),
            alpha => Task::Triangular(Triangular {
                solves: SOLVES,
                unit,
                alpha,
                a,
                b,
            }),
        })
    }
}
