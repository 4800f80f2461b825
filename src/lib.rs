//! The core of offblas. It exports no BLAS symbol: `ffi/` turns C calls into [`routines::Call`]s
//! and hands them to [`runtime::intercept`].
//!
//! Imports run one way: runtime → dispatch → routines → transfer → device → matrix and scalar.

mod address_space;
pub mod config;
pub mod cost;
pub mod cpu;
pub mod device;
pub mod dispatch;
mod elements;
mod fork;
mod longjmp;
pub mod matrix;
pub mod name;
pub mod output;
pub mod routines;
pub mod runtime;
pub mod scalar;
pub mod transfer;
