//! LAPACK routines. Each is a [`super::Driver`]: it uploads once, keeps its intermediate results on
//! the device, and succeeds or leaves the call untouched. Whatever else can happen (a singular or
//! non-finite matrix, a workspace query, an empty problem) is left to the CPU routine.

pub(super) mod eigenproblems;
pub(crate) mod least_squares;
pub(super) mod linear_equations;
pub(super) mod orthogonal;
pub(super) mod verify;

pub use eigenproblems::geev::Geev;
pub use eigenproblems::gehrd::Gehrd;
pub use eigenproblems::selected::{Syevr, Sygvx};
pub use eigenproblems::svd::Svd;
pub use eigenproblems::symmetric::{Syev, Sygvd};
pub use eigenproblems::tridiagonal::{Orgtr, Ormtr, Sytrd};
pub use eigenproblems::trsyl::Trsyl;
pub use least_squares::gels::{Gels, Gelsd};
pub use least_squares::gelsy::Gelsy;
pub use linear_equations::cholesky::{Lauum, Posv, Potrf, Potri, Potrs};
pub use linear_equations::condition::Condition;
pub use linear_equations::indefinite::{Sysv, Sytrf, Sytri, Sytrs};
pub use linear_equations::lu::{Gesv, Getrf, Getri, Getrs};
pub use linear_equations::packed::{Pptrf, Pptri, Pptrs, Sptrf, Sptri, Sptrs, Tptri, Tptrs};
pub use linear_equations::pstrf::Pstrf;
pub use linear_equations::triangular::{Trtri, Trtrs};
pub use orthogonal::geqp3::Geqp3;
pub use orthogonal::qr::{Geqrf, Orgqr, Ormqr};
