//! The routines: their arguments, the checks that the reference makes, and their steps on the
//! device.
#![forbid(unsafe_code)]

mod arguments;
mod blocked;
pub mod catalog;
mod convention;
mod driver;
pub mod example;
mod functions;
pub mod gufuncs;
pub mod lapack;
pub mod level2;
pub mod level3;
pub mod linpack;
mod routine;
mod row_norms;
mod source;
mod stack_work;
mod steps;

pub use arguments::{Arguments, INVALID, Layout};
pub use convention::Convention;
pub use driver::{Driver, Kind, Size, Strips};
pub use routine::{Routine, Split, info};
pub use source::{Source, side};
