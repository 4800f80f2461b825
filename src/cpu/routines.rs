//! The CPU routines that drivers call themselves, with their arguments checked.

use super::fortran::{self, Argument, Argument::*};
use super::provider::{Provider, Width, lapack_routine};
use crate::matrix::{MatMut, MatRef, Op, OwnedMatrix};
use crate::scalar::{Precision, Scalar};

/// At least the block size of any LAPACK, for sizing its workspaces.
const BLOCK: usize = 64;

fn input(matrix: MatRef) -> Argument {
    Array(matrix.raw().address())
}

fn output(matrix: &mut OwnedMatrix) -> Argument {
    Array(matrix.as_mut().raw().address())
}

/// A zeroed 64-bit cell serves a library of either integer width.
fn cells(integers: &mut [i64]) -> Argument {
    Array(integers.as_mut_ptr() as usize)
}

impl Provider {
    fn routine(&self, precision: Precision, family: &str) -> Option<usize> {
        self.sibling(&format!("{}{family}_", precision.letter()))
    }

    /// Factors `a` in place, with the columns in front for which `fixed` is not zero. Returns tau, and the permutation
    /// counted from 1.
    pub fn geqp3(&self, a: &mut OwnedMatrix, fixed: &[i64]) -> Option<(OwnedMatrix, Vec<i64>)> {
        let (m, n, precision) = (a.shape().rows(), a.shape().cols(), a.shape().precision());
        assert_eq!(fixed.len(), n);
        let (lwork, column) = (2 * n + (n + 1) * BLOCK, |length| OwnedMatrix::zeros(precision, length, 1));
        let (mut tau, mut work, mut rwork, mut info) = (column(m.min(n))?, column(lwork)?, column(2 * n)?, [0]);
        // Each integer takes one or two of these, the low half first.
        let halves = if self.width == Width::Bits32 { 1 } else { 2 };
        let mut jpvt = vec![0i32; halves * n];
        jpvt.iter_mut().step_by(halves).zip(fixed).for_each(|(half, &fixed)| *half = (fixed != 0).into());
        let pivots = Array(jpvt.as_mut_ptr() as usize);
        let mut arguments =
            vec![Int(m), Int(n), output(a), Int(m), pivots, output(&mut tau), output(&mut work), Int(lwork)];
        arguments.extend(precision.is_complex().then_some(output(&mut rwork)).into_iter().chain([cells(&mut info)]));
        // SAFETY: this is geqp3's signature, and each array was just made in the size that it documents.
        unsafe { fortran::call(self.routine(precision, "geqp3")?, precision, &arguments) }?;
        (info == [0]).then(|| (tau, jpvt.into_iter().step_by(halves).map(i64::from).collect()))
    }

    /// LAPACK's estimate of the 1-norm of a matrix of order `n`, with the vector for which it was reached. `multiply`
    /// gives the product of that matrix with a vector, or that of its adjoint.
    pub fn estimate_norm<E>(
        &self,
        precision: Precision,
        n: usize,
        mut multiply: impl FnMut(Op, OwnedMatrix) -> Result<OwnedMatrix, E>,
    ) -> Option<Result<(f64, OwnedMatrix), E>> {
        let (lacn2, column) = (self.routine(precision, "lacn2")?, || OwnedMatrix::zeros(precision, n, 1));
        let (mut v, mut x, mut estimate) = (column()?, column()?, OwnedMatrix::zeros(precision.real(), 1, 1)?);
        let (mut signs, mut request, mut state) = (vec![0; n], [0], [0; 3]);
        loop {
            assert_eq!(x.shape(), v.shape());
            let mut arguments = vec![Int(n), output(&mut v), output(&mut x)];
            arguments.extend((!precision.is_complex()).then_some(cells(&mut signs)));
            arguments.extend([output(&mut estimate), cells(&mut request), cells(&mut state)]);
            // SAFETY: this is lacn2's signature, and its three vectors have `n` elements.
            unsafe { fortran::call(lacn2, precision, &arguments) }?;
            let op = match request {
                [0] => return Some(Ok((estimate.get(0, 0).re, v))),
                [1] => Op::Plain,
                _ => Op::Adjoint,
            };
            match multiply(op, x) {
                Ok(product) => x = product,
                Err(error) => return Some(Err(error)),
            }
        }
    }

    /// LINPACK's `dqrsl`, if the library is R. It returns the coefficients, the residuals and the effects for each of
    /// the `responses`. It changes `factors`, of full rank, and puts them back.
    pub fn qrsl(&self, factors: MatMut, qraux: &OwnedMatrix, responses: MatRef) -> Option<[OwnedMatrix; 3]> {
        /// One decimal digit each for the effects, the coefficients and the residuals.
        const JOB: usize = 1110;
        let (dqrsl, a) = (self.r_solver?, factors.raw());
        let (m, n, count) = (a.rows(), a.cols(), responses.cols());
        assert!(responses.rows() == m && responses.is_column_major() && qraux.shape().rows() == n);
        assert!([a.precision(), responses.precision(), qraux.shape().precision()] == [Precision::Double; 3]);
        let [b, rsd, qty] = [n, m, m].map(|rows| OwnedMatrix::zeros(Precision::Double, rows, count));
        let mut results = [b?, rsd?, qty?];
        for col in 0..count {
            let [b, rsd, qty] = results.each_mut().map(|result| Array(result.as_mut().raw().address_of(0, col)));
            let (x, y, qraux) = (Array(a.address()), input(responses.columns(col..col + 1)), input(qraux.as_ref()));
            let mut info = [0];
            let arguments =
                [x, Int(a.ld()), Int(m), Int(m.min(n)), qraux, y, rsd, qty, b, rsd, rsd, Int(JOB), cells(&mut info)];
            // SAFETY: this is dqrsl's signature, the sizes were checked above, and the job leaves its Qy and Xb alone.
            unsafe { fortran::call(dqrsl, Precision::Double, &arguments) }?;
        }
        Some(results)
    }

    /// The library's Fortran gemm, which a caller of CBLAS has not named.
    pub fn gemm(&self, precision: Precision) -> Option<Gemm> {
        self.routine(precision, "gemm").map(|address| Gemm { address, precision })
    }
}

#[derive(Clone, Copy)]
pub struct Gemm {
    address: usize,
    precision: Precision,
}

impl Gemm {
    /// `c = alpha op(a) op(b) + beta c`. It does nothing and returns `None` if a size does not fit 32 bits.
    pub fn run(
        self,
        alpha: Scalar,
        (op_a, a): (Op, MatRef),
        (op_b, b): (Op, MatRef),
        beta: Scalar,
        c: MatMut,
    ) -> Option<()> {
        let (c, (m, k)) = (c.raw(), op_a.orient(a.rows(), a.cols()));
        assert_eq!((m, (k, c.cols())), (c.rows(), op_b.orient(b.rows(), b.cols())));
        assert!([a.precision(), b.precision(), c.precision()] == [self.precision; 3]);
        let letter = |op| Letter(b"NTC"[op as usize]);
        #[rustfmt::skip]
        let arguments = [
            letter(op_a), letter(op_b), Int(m), Int(c.cols()), Int(k), Number(alpha),
            input(a), Int(a.ld()), input(b), Int(b.ld()), Number(beta), Array(c.address()), Int(c.ld()),
        ];
        // SAFETY: this is gemm's signature, and the three views were just checked to agree.
        unsafe { fortran::call(self.address, self.precision, &arguments) }
    }
}

/// Factors a real matrix in place by the `dgeqrf` that is loaded, or OpenBLAS's. Returns tau.
pub fn dgeqrf(a: &mut OwnedMatrix) -> Option<OwnedMatrix> {
    let (m, n, precision) = (a.shape().rows(), a.shape().cols(), a.shape().precision());
    assert_eq!(precision, Precision::Double);
    let column = |length| OwnedMatrix::zeros(precision, length, 1);
    let (mut tau, mut work, mut info) = (column(m.min(n))?, column(n * BLOCK)?, [0]);
    let arguments =
        [Int(m), Int(n), output(a), Int(m), output(&mut tau), output(&mut work), Int(n * BLOCK), cells(&mut info)];
    // SAFETY: this is dgeqrf's signature, and each array was just made in the size that it documents.
    unsafe { fortran::call(lapack_routine("dgeqrf_")?.address, precision, &arguments) }?;
    (info == [0]).then_some(tau)
}
