//! Routine names, as the trace and the settings spell them.

use crate::scalar::Precision;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

/// A plain routine name such as `dgemm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name {
    pub precision: Precision,
    /// The name without its first letter.
    pub family: &'static str,
    /// Its place in `FAMILIES`.
    number: u8,
}

const ALL: &str = "sdcz";
const REAL: &str = "sd";
const COMPLEX: &str = "cz";

/// Each family with the precisions it comes in.
#[rustfmt::skip]
const FAMILIES: &[(&str, &str)] = &[
    ("gemm", ALL), ("symm", ALL), ("hemm", COMPLEX), ("syrk", ALL), ("herk", COMPLEX), ("syr2k", ALL),
    ("her2k", COMPLEX), ("trmm", ALL), ("trsm", ALL),
    ("getrf", ALL), ("getrs", ALL), ("gesv", ALL), ("getri", ALL), ("gecon", ALL),
    ("potrf", ALL), ("potrs", ALL), ("posv", ALL), ("potri", ALL), ("pocon", ALL), ("trtrs", ALL), ("trtri", ALL),
    ("geqrf", ALL), ("orgqr", REAL), ("ungqr", COMPLEX), ("ormqr", REAL), ("unmqr", COMPLEX), ("geqp3", ALL),
    ("gels", ALL), ("gelsd", ALL),
    ("syev", REAL), ("heev", COMPLEX), ("syevd", REAL), ("heevd", COMPLEX), ("syevr", REAL), ("heevr", COMPLEX),
    ("sygvd", REAL), ("hegvd", COMPLEX), ("geev", ALL), ("gesdd", ALL), ("gesvd", ALL),
    ("qrdc2", "d"), ("qrls", "d"),
];

impl Name {
    /// More than any [`Self::index`].
    pub const INDICES: usize = FAMILIES.len() * Precision::ALL.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..).zip(FAMILIES).flat_map(|(number, &(family, letters))| {
            let precisions = Precision::ALL.into_iter().filter(|precision| letters.contains(precision.letter()));
            precisions.map(move |precision| Self { precision, family, number })
        })
    }

    /// The routine that does the same for real matrices: `dsyevd` for `zheevd`.
    pub fn real(self) -> Self {
        // A family of complex routines alone is listed right after its real one.
        let number = self.number - u8::from(FAMILIES[usize::from(self.number)].1 == COMPLEX);
        Self { precision: self.precision.real(), family: FAMILIES[usize::from(number)].0, number }
    }

    pub fn is_level3(self) -> bool {
        self.number <= const { Self::of_symbol("dtrsm_", Precision::Double).number }
    }

    pub fn index(self) -> usize {
        usize::from(self.number) * Precision::ALL.len() + self.precision as usize
    }

    /// The routine behind a plain symbol such as `dgemm_` or `cblas_dgemm`. One that is not listed does not compile.
    pub const fn of_symbol(symbol: &'static str, precision: Precision) -> Self {
        let family = match symbol.as_bytes() {
            [.., b'_'] => symbol.split_at(symbol.len() - 1).0.split_at(1).1,
            _ => symbol.split_at("cblas_d".len()).1,
        };
        let mut number = 0;
        while !FAMILIES[number].0.eq_ignore_ascii_case(family) {
            number += 1;
        }
        Self { precision, family, number: number as u8 }
    }

    /// Reads a name in any letter case.
    pub fn parse(text: &str) -> Option<Self> {
        let (letter, family) = text.split_at_checked(1)?;
        let letter = letter.chars().next()?.to_ascii_lowercase();
        Self::all().find(|name| name.precision.letter() == letter && name.family.eq_ignore_ascii_case(family))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}{}", self.precision.letter(), self.family))
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format_args!("{text:?} is not a routine")))
    }
}
