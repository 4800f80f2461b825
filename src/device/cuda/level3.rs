//! Products, solves and copies through cuBLAS.

use super::blas::Blas;
use super::level2;
use super::parameters::{at, diagonal, fill, int, op, side};
use super::symbols::{call, call_in};
use super::workspace::Workspace;
use crate::device::{Error, Kernel, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Gpu, Matrix, Op, Side};
use cudarc::cublas::sys as cublas;
use cudarc::driver::sys as cu;

/// # Safety
/// For each of these, as for [`crate::device::Device::launch`].
impl Blas {
    pub unsafe fn launch(&self, kernel: &Kernel, workspace: &mut Workspace) -> Result<()> {
        match *kernel {
            // Before CUDA 12.6, a gemm with nothing to sum can end the program with SIGFPE.
            // SAFETY: either kernel touches only `c`, for which the caller vouches.
            Kernel::Gemm { a, beta, c, .. } if a.whole().is_empty() => unsafe {
                match beta {
                    Scalar::ZERO => self.launch(&Kernel::Zero { c }, workspace),
                    _ => self.add(beta, Op::Plain, c, Scalar::ZERO, c),
                }
            },
            // SAFETY: the caller vouches for the kernel.
            _ if unsafe { level2::launch(self, kernel) }? => Ok(()),
            Kernel::Gemm {
                alpha,
                op_a,
                a,
                op_b,
                b,
                beta,
                c,
            } => {
                let p = c.precision();
                let alpha = alpha.to_element(p);
                let beta = beta.to_element(p);
                let m = int(c.rows())?;
                let n = int(c.cols())?;
                let k = int(op_a.orient(a.rows(), a.cols()).1)?;
                // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
                unsafe {
                    call_in!(p, cublas::[
                        cublasSgemm_v2 cublasDgemm_v2 cublasCgemm_v2 cublasZgemm_v2
                    ](
                        self.handle(p)?, op(op_a), op(op_b), m, n, k, alpha.as_ptr(), at(a),
                        int(a.ld())?, at(b), int(b.ld())?, beta.as_ptr(), at(c), int(c.ld())?
                    ))
                }
            }
            Kernel::Symm {
                side: on,
                hermitian,
                alpha,
                a,
                b,
                beta,
                c,
            } => {
                let p = c.precision();
                let m = int(c.rows())?;
                let n = int(c.cols())?;
                let alpha = alpha.to_element(p);
                let beta = beta.to_element(p);
                macro_rules! by {
                    ($functions:tt) => {
                        call_in!(
                            p,
                            cublas::$functions(
                                self.handle(p)?,
                                side(on),
                                fill(a),
                                m,
                                n,
                                alpha.as_ptr(),
                                at(a),
                                int(a.ld())?,
                                at(b),
                                int(b.ld())?,
                                beta.as_ptr(),
                                at(c),
                                int(c.ld())?
                            )
                        )
                    };
                }
                // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
                unsafe {
                    if hermitian {
                        by!([cublasSsymm_v2 cublasDsymm_v2 cublasChemm_v2 cublasZhemm_v2])
                    } else {
                        by!([cublasSsymm_v2 cublasDsymm_v2 cublasCsymm_v2 cublasZsymm_v2])
                    }
                }
            }
            Kernel::Gram {
                alpha,
                op: op_a,
                a,
                beta,
                c,
            } => {
                let p = c.precision();
                let alpha = alpha.to_element(p);
                let beta = beta.to_element(p);
                let n = int(c.rows())?;
                let k = int(op_a.orient(a.rows(), a.cols()).1)?;
                // herk reads the real part of each scalar.
                // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
                unsafe {
                    call_in!(p, cublas::[
                        cublasSsyrk_v2 cublasDsyrk_v2 cublasCherk_v2 cublasZherk_v2
                    ](
                        self.handle(p)?, fill(c), op(op_a), n, k, alpha.as_ptr(), at(a),
                        int(a.ld())?, beta.as_ptr(), at(c), int(c.ld())?
                    ))
                }
            }
            Kernel::Trsm {
                side: on,
                alpha,
                op: op_a,
                unit,
                a,
                b,
            } => {
                let p = b.precision();
                let alpha = alpha.to_element(b.precision());
                // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
                unsafe {
                    call_in!(p, cublas::[
                        cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2
                    ](
                        self.handle(p)?, side(on), fill(a), op(op_a), diagonal(unit),
                        int(b.rows())?, int(b.cols())?, alpha.as_ptr(), at(a), int(a.ld())?, at(b),
                        int(b.ld())?
                    ))
                }
            }
            Kernel::Trmm {
                side: on,
                alpha,
                op: op_a,
                unit,
                a,
                b,
                c,
            } => {
                let p = b.precision();
                let alpha = alpha.to_element(b.precision());
                // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
                unsafe {
                    call_in!(p, cublas::[
                        cublasStrmm_v2 cublasDtrmm_v2 cublasCtrmm_v2 cublasZtrmm_v2
                    ](
                        self.handle(p)?, side(on), fill(a), op(op_a), diagonal(unit),
                        int(b.rows())?, int(b.cols())?, alpha.as_ptr(), at(a), int(a.ld())?, at(b),
                        int(b.ld())?, at(c), int(c.ld())?
                    ))
                }
            }
            Kernel::ScaleColumns { a, by } => {
                let p = a.precision();
                let ld = int(a.ld())?;
                // dgmm may work in place.
                // SAFETY: the caller vouches for both, and `by` has a number for each column.
                unsafe {
                    call_in!(p, cublas::[cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm](
                        self.handle(p)?, side(Side::Right), int(a.rows())?, int(a.cols())?, at(a),
                        ld, at(by), 1, at(a), ld
                    ))
                }
            }
            Kernel::ScaleRows { from, by, to } => {
                let p = to.precision();
                let m = int(to.rows())?;
                let n = int(to.cols())?;
                // SAFETY: the caller vouches for the matrices, and `by` has a number for each row.
                unsafe {
                    call_in!(p, cublas::[cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm](
                        self.handle(p)?, side(Side::Left), m, n, at(from), int(from.ld())?, at(by),
                        1, at(to), int(to.ld())?
                    ))
                }
            }
            Kernel::Zero { c } => {
                let element = c.datatype().bytes();
                let pitch = c.ld() * element;
                let width = c.rows() * element;
                // SAFETY: the caller vouches for `c`, and these are its bytes.
                unsafe {
                    call!(cu::cuMemsetD2D8Async(
                        c.address() as _,
                        pitch,
                        0,
                        width,
                        c.cols(),
                        self.stream
                    ))
                }
            }
            // SAFETY: the caller vouches for both matrices.
            Kernel::Copy { op, from, to } => unsafe { self.copy(op, from, to) },
            Kernel::Add {
                alpha,
                op,
                a,
                beta,
                c,
            } => {
                // SAFETY: the caller vouches for both matrices.
                unsafe { self.add(alpha, op, a, beta, c) }
            }
            // SAFETY: the caller vouches for both matrices.
            Kernel::CopyTriangle { from, to } => unsafe { self.copy_triangle(from, to, workspace) },
            Kernel::ZeroTriangle { c } => {
                let bytes = c.stored_bytes() as usize;
                let [packed] = workspace.reserve([bytes])?;
                // SAFETY: the caller vouches for `c`, and `packed` has room for its triangle.
                unsafe {
                    call!(cu::cuMemsetD8Async(packed as _, 0, bytes, self.stream))?;
                    self.unpack(packed, c)
                }
            }
            Kernel::Factor(_) | Kernel::Batched(_) => Err(Error::Unsupported),
        }
    }

    pub unsafe fn copy(&self, op_from: Op, from: Matrix<Gpu>, to: Matrix<Gpu>) -> Result<()> {
        // SAFETY: the caller vouches for both matrices.
        unsafe { self.add(Scalar::ONE, op_from, from, Scalar::ZERO, to) }
    }

    /// `to = alpha op(from) + beta to`. With beta zero, `to` is not read.
    unsafe fn add(
        &self,
        alpha: Scalar,
        op_from: Op,
        from: Matrix<Gpu>,
        beta: Scalar,
        to: Matrix<Gpu>,
    ) -> Result<()> {
        let p = to.precision();
        let ld = int(to.ld())?;
        let alpha = alpha.to_element(p);
        let beta = beta.to_element(p);
        // SAFETY: the caller vouches for the matrices, and the scalars are read at once.
        unsafe {
            call_in!(p, cublas::[cublasSgeam cublasDgeam cublasCgeam cublasZgeam](
                self.handle(p)?, op(op_from), op(Op::Plain), int(to.rows())?, int(to.cols())?,
                alpha.as_ptr(), at(from), int(from.ld())?, beta.as_ptr(), at(to), ld, at(to), ld
            ))
        }
    }

    /// cuBLAS has no triangular copy, but it can pack a triangle and unpack it.
    unsafe fn copy_triangle(
        &self,
        from: Matrix<Gpu>,
        to: Matrix<Gpu>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let p = to.precision();
        let n = int(to.rows())?;
        let [packed] = workspace.reserve([from.stored_bytes() as usize])?;
        // SAFETY: the caller vouches for `from`, and `packed` has room for its triangle.
        unsafe {
            call_in!(p, cublas::[cublasStrttp cublasDtrttp cublasCtrttp cublasZtrttp](
                self.handle(p)?, fill(from), n, at(from), int(from.ld())?, packed as *mut _
            ))
        }?;
        // SAFETY: the caller vouches for `to`, which is of the same order.
        unsafe { self.unpack(packed, to.with_part(from.part())) }
    }

    unsafe fn unpack(&self, packed: usize, to: Matrix<Gpu>) -> Result<()> {
        let p = to.precision();
        // SAFETY: the caller vouches for `to`, and that `packed` holds a triangle of its order.
        unsafe {
            call_in!(p, cublas::[cublasStpttr cublasDtpttr cublasCtpttr cublasZtpttr](
                self.handle(p)?, fill(to), int(to.rows())?, packed as *const _, at(to), int(to.ld())?
            ))
        }
    }
}
