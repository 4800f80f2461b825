//! The test that lets a small call pass in a few nanoseconds.

use super::state::State;
use crate::cpu::Spelling;
use crate::routines::{Call, Kind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Calls of a smaller bulk go straight to the CPU: those of the BLAS that may hold device pointers,
/// those of the rest of it, and all others. Zero until the settings are read.
static BELOW: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
/// Unless they have this volume, from which a `MIN_SIZE` may offload them.
static BY_HAND: AtomicU64 = AtomicU64::new(0);

/// NVBLAS takes device pointers, but has no LAPACK, and the wheels pass none.
#[inline(always)]
pub(super) fn may_be_resident<C: Call>(spelling: Spelling) -> bool {
    C::KIND == Kind::Blas && spelling.prefix.is_empty() && spelling.suffix.is_empty()
}

/// Whether a call can go to the CPU with no further thought.
#[inline(always)]
pub fn is_small<C: Call>(call: &C, spelling: Spelling) -> bool {
    let class = if may_be_resident::<C>(spelling) { 0 } else { 1 + usize::from(C::KIND != Kind::Blas) };
    call.bulk() < BELOW[class].load(Relaxed) && call.volume() < BY_HAND.load(Relaxed)
}

/// To be called whenever the state's mode changes.
pub(super) fn update(state: &State) {
    let below = |kind| if state.settings.is_traced() { 0 } else { state.small_bulk(kind) };
    let limits = [
        if state.device_pointers_in.is_some() { 0 } else { below(Kind::Blas) },
        below(Kind::Blas),
        below(Kind::Lapack),
    ];
    BY_HAND.store(state.by_hand, Relaxed);
    BELOW.iter().zip(limits).for_each(|(cell, limit)| cell.store(limit, Relaxed));
}
