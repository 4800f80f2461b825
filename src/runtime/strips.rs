//! Keeps a small trsm or trmm on one thread.
//!
//! OpenBLAS hands such a call to all its threads as soon as B has 1024 elements, however small the
//! triangle. Waiting for 16 of them takes 7 µs at best, and has taken ten times that in CHOLMOD. Its count of
//! threads is shared by the whole process, so we leave that alone, and pass B in smaller strips.

use crate::cpu::Provider;
use crate::cpu::fortran::{self, Argument::*};
use crate::matrix::{Side, ranges};
use crate::routines::{Arguments, Size, Source, Strips, catalog, side};

/// Whether a call is faster in strips.
#[inline(always)]
pub fn suits_strips(size: Size, provider: &Provider) -> bool {
    let has_threads = |strips: Strips| provider.own_threads() >= Some(strips.least_threads);
    size.strips.is_some_and(has_threads) && !provider.is_cblas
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
    for strip in ranges(0..length, size.strips?.width) {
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
