//! Calls that the cost model has kept on the CPU, so that a repeat of one needs no estimate.
//!
//! Between calls the model's code and tables fall out of the caches, and an estimate then takes
//! microseconds. With many threads, the shortest calls that get one take only about ten times that.

use crate::cpu::Provider;
use crate::dispatch;
use crate::matrix::scalar::Scalar;
use crate::routines::Arguments;
use crate::state::State;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static KEYS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// A hash of all that a verdict depends on, so that remembering one changes no route.
#[derive(Clone, Copy)]
pub(super) struct Key(u64);

impl Key {
    /// For a call of the BLAS. Only those can finish in some tens of microseconds.
    pub(super) fn of(call: &Arguments, provider: &Provider, state: &State) -> Self {
        let Arguments {
            name,
            side,
            uplo,
            transa,
            transb,
            diag,
            m,
            n,
            k,
            alpha,
            lda,
            ldb,
            beta,
            ldc,
            incb,
            incc,
            ..
        } = *call;
        let [no_alpha, no_beta] = [alpha, beta].map(|scalar| u8::from(scalar == Scalar::ZERO));
        let options = i64::from_ne_bytes([side, uplo, transa, transb, diag, no_alpha, no_beta, 0]);
        let mut hasher = DefaultHasher::new();
        [
            name.index() as i64,
            options,
            m,
            n,
            k,
            lda,
            ldb,
            ldc,
            incb,
            incc,
        ]
        .hash(&mut hasher);
        [
            provider.address,
            provider.threads().unwrap_or(0),
            std::ptr::from_ref(state.settings) as usize,
            state.mode() as usize,
            dispatch::is_surveyed().into(),
        ]
        .hash(&mut hasher);
        Self(hasher.finish())
    }

    pub(super) fn is_declined(self) -> bool {
        self.slot().load(Relaxed) == self.0
    }

    pub(super) fn decline(self) {
        self.slot().store(self.0, Relaxed);
    }

    fn slot(self) -> &'static AtomicU64 {
        &KEYS[self.0 as usize % KEYS.len()]
    }
}
