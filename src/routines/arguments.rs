//! A call's arguments, not yet checked.

use crate::matrix::scalar::Scalar;
use crate::registry::name::Name;
use crate::transfer::caller::{ARRAYS, Address};

/// A letter that no routine accepts.
pub const INVALID: u8 = b'?';

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    ColumnMajor,
    RowMajor,
    Invalid,
}

macro_rules! arguments {
    (
        letters: $($letter:ident)*;
        integers: $($integer:ident)*;
        arrays: $($array:ident $Array:ident),*;
    ) => {
        /// Every parameter of every routine, under its name in the reference where that is
        /// unambiguous. A routine reads those that it has, and the rest are zero.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Arguments {
            pub name: Name,
            pub layout: Layout,
            pub alpha: Scalar,
            pub beta: Scalar,
            $(pub $letter: u8,)*
            $(pub $integer: i64,)*
            $(pub $array: Address,)*
        }

        /// An array parameter. Drivers name these, and never see an address.
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "workspaces are only passed on")]
        pub enum Array {
            $($Array),*
        }

        impl Arguments {
            /// In the order of [`Array`].
            pub fn addresses(&self) -> [Address; ARRAYS] {
                [$(self.$array),*]
            }

            /// The same call on other arrays, which are given by the parameters' names.
            pub fn with_addresses(self, mut address: impl FnMut(&str) -> Address) -> Self {
                Self { $($array: address(stringify!($array)),)* ..self }
            }
        }
    };
}

// syevr's `vl`, `vu` and `m` are `lower`, `upper` and `found` here, and sytrd's `d` and `e` are `w`
// and `wi`. The Level 3 routines' `trans` is `transa`. Level 2's x and y are `b` and `c`, and its
// `conjugate` is C if a row-major call stands for the conjugate of A. Any `tol` is `rcond`, and
// LINPACK's parameters have the names of their counterparts in LAPACK.
arguments! {
    letters: trans transa transb uplo diag side norm range jobz jobu jobvt jobvl jobvr conjugate;
    integers:
        itype job isgn ilo ihi m n k nrhs lda ldb ldc ldz ldu ldvt ldvl ldvr
        incb incc lwork lrwork liwork;
    arrays:
        a A, b B, c C, z Z, u U, vt Vt, vl Vl, vr Vr, x X, rsd Rsd, qty Qty,
        ipiv Ipiv, jpvt Jpvt, tau Tau, s S, w W, wi Wi, anorm Anorm, rcond Rcond, rank Rank,
        lower Lower, upper Upper, il Il, iu Iu, abstol Abstol, found Found,
        isuppz Isuppz, ifail Ifail, scale Scale,
        work Work, rwork Rwork, iwork Iwork, info Info, spare Spare, spare2 Spare2;
}

impl Arguments {
    pub fn dimension(&self, name: &str) -> i64 {
        match name {
            "m" => self.m,
            "n" => self.n,
            "k" => self.k,
            _ => self.nrhs,
        }
    }

    /// The option letters that bear on the cost. One that the routine lacks is zero.
    pub fn options(&self) -> [(&'static str, u8); 6] {
        let Self {
            side,
            jobz,
            jobu,
            jobvt,
            jobvr,
            ..
        } = *self;
        let update = if self.beta != Scalar::ZERO { b'C' } else { 0 };
        [
            ("side", side),
            ("update", update),
            ("jobz", jobz),
            ("jobu", jobu),
            ("jobvt", jobvt),
            ("jobvr", jobvr),
        ]
    }
}
