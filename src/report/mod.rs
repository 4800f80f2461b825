//! What is recorded of each call: the counters, the trace, and the times for
//! `offblas run --report`.

pub mod counters;
mod log_file;
pub mod small_calls;
pub mod tally;
pub mod timing;
pub mod trace;
