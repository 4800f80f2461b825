//! What is recorded of each call: the counters, the ledger, the trace, and the times for
//! `offblas run --report`.

pub mod counters;
pub mod idle;
pub mod ledger;
mod log_file;
pub mod observer;
pub mod own_calls;
pub mod small_calls;
pub mod tally;
pub mod timing;
pub mod trace;
