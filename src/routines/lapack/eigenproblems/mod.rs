//! Eigenvalues, singular values, and the Hessenberg form and Sylvester equations that go with a
//! Schur form.

pub(crate) mod geev;
pub(crate) mod gehrd;
pub(crate) mod graded;
mod polar;
pub(crate) mod selected;
pub(crate) mod svd;
pub(crate) mod symmetric;
pub(crate) mod traces;
pub(crate) mod tridiagonal;
pub(crate) mod trsyl;
