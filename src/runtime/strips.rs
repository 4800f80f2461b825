//! Keeps a small trsm or trmm on one thread.
//!
//! OpenBLAS hands such a call to all its threads as soon as B has 1024 elements, however small the
//! triangle. Waiting for them can then take forty times as long as the arithmetic. Its count of
//! threads is shared by the whole process, so we leave that alone, and pass B in smaller strips.

use crate::cpu::Provider;
use crate::cpu::fortran::{self, Argument::*};
use crate::matrix::{Side, ranges};
use crate::routines::{Arguments, Size, Source, catalog, side};

/// One thread computes a call of this volume in less time than it takes to wait for one more.
const VOLUME_PER_THREAD: u64 = 8192;

/// Whether a call is faster in strips.
#[inline(always)]
pub fn suits_strips(size: Size, provider: &Provider) -> bool {
    let is_short =
        |threads: usize| threads > 1 && size.volume <= VOLUME_PER_THREAD * threads as u64;
    size.strip > 0 && !provider.is_cblas && provider.own_threads().is_some_and(is_short)
}

/// Returns `None`, having done nothing, for an invalid call.
///
/// # Safety
/// The call [suits strips](suits_strips), and its arrays are as the routine's contract says.
pub unsafe fn run(call: &Arguments, size: Size, provider: &Provider) -> Option<()> {
    let source = Source {
        arguments: call,
        cpu: provider,
        memory: None,
    };
    (catalog::signature(call.name).check)(&source).ok()?;
    let precision = call.name.precision;
    let side = side(call.side).ok()?;
    let (order, length) = side.first(call.m as usize, call.n as usize);
    let step = if side == Side::Left { call.ldb } else { 1 };
    for strip in ranges(0..length, size.strip) {
        let (m, n) = side.first(order, strip.len());
        let offset = strip.start * step as usize * precision.bytes();
        let arguments = [
            Letter(call.side),
            Letter(call.uplo),
            Letter(call.transa),
            Letter(call.diag),
            Int(m),
            Int(n),
            Number(call.alpha),
            Array(call.a.get()),
            Int(call.lda as usize),
            Array(call.b.get() + offset),
            Int(call.ldb as usize),
        ];
        // SAFETY: both routines have this signature, and the strip lies within a valid call's B.
        // A leading dimension that does not fit fails the first strip.
        unsafe { fortran::call(provider.address, precision, &arguments) }?;
    }
    Some(())
}
