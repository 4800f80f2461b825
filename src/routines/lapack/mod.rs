//! LAPACK routines. Each is a [`super::Driver`]: it uploads once, keeps its intermediate results on the
//! device, and succeeds with `info` zero or not at all. Whatever else can happen (a singular or
//! non-finite matrix, a workspace query, an empty problem) is left to the CPU routine.

mod cholesky;
mod condition;
mod definite;
mod geev;
mod geqp3;
mod graded;
mod least_squares;
mod lu;
pub(super) mod qr;
mod svd;
mod symmetric;
mod traces;
mod triangular;
mod verify;

pub use cholesky::*;
pub use condition::*;
pub use geev::*;
pub use geqp3::*;
pub use least_squares::*;
pub use lu::*;
pub use qr::*;
pub use svd::*;
pub use symmetric::*;
pub use triangular::*;
