//! When keeping a matrix on the GPU is worth what it costs.
//!
//! Each call that reads the matrix again adds what it would have saved to the matrix's credit. The matrix is kept once
//! that covers an upload, and what earlier matrices have cost and not repaid. So a program that keeps changing its
//! matrices soon stops paying for attempts.

use super::GpuRates;

/// A page that is watched takes a fault at its next write. This many bytes of them cost a second.
const REWRITE_RATE: f64 = 6e9;

/// For one matrix, in estimated seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReuseCredit {
    forgone: f64,
    is_due: bool,
}

/// For the process, in estimated seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReuseAccount {
    debt: f64,
}

/// What keeping a matrix would take.
#[derive(Clone, Copy)]
pub struct Investment {
    pub bytes: f64,
    pub is_watched: bool,
    /// The call sends the matrix to the GPU in any case.
    pub is_uploaded: bool,
}

impl ReuseAccount {
    /// Says whether to keep a matrix that would have shortened this call by `saving`.
    pub fn admit(&mut self, credit: &mut ReuseCredit, saving: f64, investment: Investment, gpu: &GpuRates) -> bool {
        let Investment { bytes, is_watched, is_uploaded } = investment;
        let upload = if is_uploaded { 0.0 } else { bytes / gpu.link_bytes };
        credit.forgone += saving;
        if !credit.is_due && credit.forgone >= upload + self.debt {
            credit.is_due = true;
            self.debt += upload + if is_watched { 0.0 } else { bytes / REWRITE_RATE };
        }
        credit.is_due
    }

    /// Records what the matrices on the GPU have saved a call.
    pub fn repay(&mut self, saving: f64) {
        self.debt = (self.debt - saving.max(0.0)).max(0.0);
    }
}
