//! Chooses cuSOLVER's routine for a factorization.

use super::blas::Blas;
use super::parameters::ints;
use super::solver::Solver;
use super::workspace::Workspace;
use crate::device::{Factor, Result};

/// A routine that can break down is waited for, to read its `info`. That of a QR only repeats its
/// status, and Cholesky leaves its own on the device.
///
/// # Safety
/// As for [`crate::device::Device::launch`].
pub unsafe fn launch(
    solver: &Solver,
    factor: &Factor,
    blas: &Blas,
    workspace: &mut Workspace,
) -> Result<()> {
    // SAFETY: the matrices are device memory in the shapes that each routine takes.
    unsafe {
        match *factor {
            Factor::Potrf { a, info } => solver.potrf(a, ints(info), workspace),
            Factor::Geqrf { a, tau } => solver.geqrf(a, tau, workspace),
            Factor::Orgqr { a, tau } => solver.orgqr(a, tau, workspace),
            Factor::Ormqr {
                side,
                op,
                a,
                tau,
                c,
            } => solver.ormqr(side, op, a, tau, c, workspace),
            Factor::Getrf { a, pivots } => solver.checked(|| solver.getrf(a, pivots, workspace)),
            Factor::Getrs { op, a, pivots, b } => {
                solver.checked(|| solver.getrs(op, a, pivots, b, workspace))
            }
            Factor::Laswp { a, pivots } => solver.laswp(a, pivots),
            Factor::Sytrf { a, pivots } => solver.checked(|| solver.sytrf(a, pivots, workspace)),
            Factor::Syevd { a, w, vectors } => {
                solver.checked(|| solver.syevd(a, w, vectors, workspace))
            }
            Factor::Sytrd { a, d, e, tau } => {
                solver.checked(|| solver.sytrd(a, d, e, tau, workspace))
            }
            Factor::Geev { a, w, right } => solver.geev(a, w, right, workspace),
            Factor::Svd {
                a,
                s,
                vectors,
                info,
            } => solver.svd(a, s, vectors, ints(info), blas, workspace),
        }
    }
}
