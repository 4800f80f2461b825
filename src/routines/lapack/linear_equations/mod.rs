//! Factorizations and solves for general, definite, indefinite and triangular matrices.

pub(crate) mod blocked_cholesky;
pub(crate) mod bunch_kaufman;
pub(crate) mod cholesky;
pub(crate) mod condition;
pub(crate) mod definite;
pub(crate) mod indefinite;
pub(crate) mod lu;
pub(crate) mod lu_checks;
pub(crate) mod out_of_core;
pub(crate) mod packed;
pub(crate) mod pivoted;
pub(crate) mod pstrf;
pub(crate) mod triangular;
