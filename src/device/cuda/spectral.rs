//! Eigenvalues and singular values through cuSOLVER.

use super::blas::Blas;
use super::dense::{shape, with_work};
use super::large::{data_type, host_work};
use super::loader;
use super::parameters::at;
use super::solver::{LOWER, Solver};
use super::symbols::{call, call_in};
use super::workspace::Workspace;
use crate::device::{Error, Result};
use crate::matrix::{Gpu, Matrix, Op};
use cudarc::cusolver::sys::{self as dn, cusolverEigMode_t};
use cudarc::driver::sys as cu;
use std::ptr::null_mut;

type M = Matrix<Gpu>;

/// A singular value below this many roundoffs of the largest is as good as zero to the polar
/// iteration.
const NEGLIGIBLE: f64 = 16.0;

pub(super) fn job(vectors: bool) -> cusolverEigMode_t {
    if vectors {
        cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR
    } else {
        cusolverEigMode_t::CUSOLVER_EIG_MODE_NOVECTOR
    }
}

/// # Safety
/// For each of these, as for [`crate::device::Device::launch`].
impl Solver {
    pub(super) unsafe fn syevd(
        &self,
        a: M,
        w: M,
        vectors: bool,
        workspace: &mut Workspace,
    ) -> Result<()> {
        if self.has_large_syevd {
            // SAFETY: the caller vouches for the same operands.
            return unsafe { self.large_syevd(a, w, job(vectors), workspace) };
        }
        let h = self.handle;
        let p = a.precision();
        let (n, _, lda) = shape(a)?;
        // SAFETY: the caller vouches for the operands, and the workspace is of the size asked for.
        unsafe {
            with_work!(workspace, p, [
                cusolverDnSsyevd_bufferSize cusolverDnDsyevd_bufferSize
                cusolverDnCheevd_bufferSize cusolverDnZheevd_bufferSize
            ](
                h, job(vectors), LOWER, n, at(a), lda, at(w)
            ), |work, lwork| call_in!(p, dn::[
                cusolverDnSsyevd cusolverDnDsyevd cusolverDnCheevd cusolverDnZheevd
            ](
                h, job(vectors), LOWER, n, at(a), lda, at(w), work as _, lwork, self.info
            )))
        }
    }

    pub(super) unsafe fn sytrd(
        &self,
        a: M,
        d: M,
        e: M,
        tau: M,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let h = self.handle;
        let p = a.precision();
        let (n, _, lda) = shape(a)?;
        // SAFETY: the caller vouches for the operands, and the workspace is of the size asked for.
        unsafe {
            with_work!(workspace, p, [
                cusolverDnSsytrd_bufferSize cusolverDnDsytrd_bufferSize
                cusolverDnChetrd_bufferSize cusolverDnZhetrd_bufferSize
            ](
                h, LOWER, n, at(a), lda, at(d), at(e), at(tau)
            ), |work, lwork| call_in!(p, dn::[
                cusolverDnSsytrd cusolverDnDsytrd cusolverDnChetrd cusolverDnZhetrd
            ](
                h, LOWER, n, at(a), lda, at(d), at(e), at(tau), work as _, lwork, self.info
            )))
        }
    }

    pub(super) unsafe fn geev(
        &self,
        a: M,
        w: M,
        right: Option<M>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let h = self.handle;
        let params = self.params.ok_or(Error::Unsupported)?;
        let kind = data_type(a.precision());
        let n = a.rows() as i64;
        let lda = a.ld() as i64;
        let left = job(false);
        let wanted = job(right.is_some());
        let (vr, ldvr) = right.map_or((null_mut(), n), |right| (at(right), right.ld() as i64));
        let mut on_device = 0;
        let mut on_host = 0;
        // SAFETY: the query fills in its two sizes, and writes no matrix.
        unsafe {
            call!(dn::cusolverDnXgeev_bufferSize(
                h,
                params,
                left,
                wanted,
                n,
                kind,
                at(a),
                lda,
                kind,
                at(w),
                kind,
                null_mut(),
                n,
                kind,
                vr,
                ldvr,
                kind,
                &mut on_device,
                &mut on_host
            ))
        }?;
        let [work] = workspace.reserve([on_device])?;
        let mut host = host_work(on_host)?;
        self.checked(|| {
            // SAFETY: the caller vouches for the operands. Each workspace is of the size asked
            // for, and `checked` waits for the routine before `host` is dropped.
            unsafe {
                call!(dn::cusolverDnXgeev(
                    h,
                    params,
                    left,
                    wanted,
                    n,
                    kind,
                    at(a),
                    lda,
                    kind,
                    at(w),
                    kind,
                    null_mut(),
                    n,
                    kind,
                    vr,
                    ldvr,
                    kind,
                    work as _,
                    on_device,
                    host.as_mut_ptr().cast(),
                    on_host,
                    self.info
                ))
            }
        })
    }

    /// Sets `info` to 1 where gesvdp is missing, has no room, or is less accurate than LAPACK.
    pub(super) unsafe fn svd(
        &self,
        a: M,
        s: M,
        vectors: Option<(M, M)>,
        info: *mut i32,
        blas: &Blas,
        workspace: &mut Workspace,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the operands.
        let value = match unsafe { self.polar_svd(a, s, vectors, blas, workspace) } {
            Ok(()) => 0,
            Err(Error::Degenerate | Error::Unsupported | Error::OutOfMemory) => {
                // The driver's own method needs the room.
                workspace.release();
                1
            }
            Err(error) => return Err(error),
        };
        // SAFETY: `info` is one integer on the device.
        unsafe { call!(cu::cuMemsetD32Async(info as _, value, 1, self.stream)) }
    }

    /// Leaves `a` as it was. gesvdp perturbs a matrix that is close to singular, and then this
    /// fails.
    unsafe fn polar_svd(
        &self,
        a: M,
        s: M,
        vectors: Option<(M, M)>,
        blas: &Blas,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let params = self.params.ok_or(Error::Unsupported)?;
        if !loader::solver_has("cusolverDnXgesvdp") {
            return Err(Error::Unsupported);
        }
        let h = self.handle;
        let p = a.precision();
        let wanted = job(vectors.is_some());
        let n = a.rows() as i64;
        let ld = a.ld() as i64;
        let kind = data_type(p);
        let real = data_type(p.real());
        let mut on_device = 0;
        let mut on_host = 0;
        let mut perturbation = 0.0;
        // SAFETY: the query fills in its two sizes, and writes no matrix.
        unsafe {
            call!(dn::cusolverDnXgesvdp_bufferSize(
                h,
                params,
                wanted,
                1,
                n,
                n,
                kind,
                at(a),
                ld,
                real,
                at(s),
                kind,
                at(a),
                ld,
                kind,
                at(a),
                ld,
                kind,
                &mut on_device,
                &mut on_host
            ))
        }?;
        let bytes = a.ld() * a.cols() * p.bytes();
        let [work, copy, u, v] = workspace.reserve([on_device, bytes, bytes, bytes])?;
        let mut host = host_work(on_host)?;
        let [copy, u, v] = [copy, u, v].map(|address| a.shape().at(Gpu(address)));
        // SAFETY: the caller vouches for `a`, and `copy` was reserved in its shape.
        unsafe { blas.copy(Op::Plain, a, copy) }?;
        self.checked(|| {
            // SAFETY: the caller vouches for `s`, and the rest is workspace of the size asked for.
            // `checked` waits for the routine before `host` is dropped.
            unsafe {
                call!(dn::cusolverDnXgesvdp(
                    h,
                    params,
                    wanted,
                    1,
                    n,
                    n,
                    kind,
                    at(copy),
                    ld,
                    real,
                    at(s),
                    kind,
                    at(u),
                    ld,
                    kind,
                    at(v),
                    ld,
                    kind,
                    work as _,
                    on_device,
                    host.as_mut_ptr().cast(),
                    on_host,
                    self.info,
                    &mut perturbation
                ))
            }
        })?;
        let value = |index| {
            if p.is_double() {
                self.read::<f64>(s.address_of(index, 0))
            } else {
                self.read::<f32>(s.address_of(index, 0)).map(f64::from)
            }
        };
        let regular = value(s.rows() - 1)? > NEGLIGIBLE * p.epsilon() * value(0)?;
        if perturbation != 0.0 || !regular {
            return Err(Error::Degenerate);
        }
        let Some((left, right)) = vectors else {
            return Ok(());
        };
        // SAFETY: `u` and `v` are still reserved, and the caller vouches for the others.
        unsafe {
            blas.copy(Op::Plain, u, left)?;
            blas.copy(Op::Adjoint, v, right)
        }
    }
}
