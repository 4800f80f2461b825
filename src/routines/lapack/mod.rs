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

pub use cholesky::{Posv, Potrf, Potri, Potrs};
pub use condition::Condition;
pub use geev::Geev;
pub use geqp3::Geqp3;
pub use least_squares::{Gels, Gelsd};
pub use lu::{Gesv, Getrf, Getri, Getrs};
pub use qr::{Geqrf, Orgqr, Ormqr};
pub use svd::Svd;
pub use symmetric::{Syev, Syevr, Sygvd};
pub use triangular::{Trtri, Trtrs};
