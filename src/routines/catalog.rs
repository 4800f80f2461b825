//! Calls that are only described, by a name, dimensions and option letters, for the cost model to judge.

use super::{Call, Routine, lapack, level3};
use crate::cost::{Reason, Work};
use crate::cpu::Provider;
use crate::name::Name;
use crate::scalar::Scalar;
use std::fmt;

/// The options that [`Call::options`] gives.
pub const OPTIONS: [&str; 6] = ["side", "update", "jobz", "jobu", "jobvt", "jobvr"];

#[derive(Clone, Debug, PartialEq)]
pub struct Example {
    pub name: Name,
    /// In the routine's own order.
    pub dimensions: Vec<(&'static str, i64)>,
    /// Where one is not given, A stands on the left, C is only written, and vectors are wanted.
    pub options: Vec<(&'static str, u8)>,
}

/// Gives the bulk and the work.
type Estimator = fn(&Example) -> (u64, Result<Work, Reason>);

fn entry(family: &str) -> (&'static [&'static str], Estimator) {
    use {lapack::*, level3::*};
    fn blas<F: Family>() -> (&'static [&'static str], Estimator) {
        (F::SHAPE, |example| work_of(example.level3().into_call::<F>()))
    }
    fn driver<D: Driver>() -> (&'static [&'static str], Estimator) {
        (D::SHAPE, |example| work_of(example.lapack().into_call::<D>()))
    }
    match family {
        "gemm" => blas::<Gemm>(),
        "symm" | "hemm" => blas::<Symm>(),
        "syrk" | "herk" => blas::<Syrk>(),
        "syr2k" | "her2k" => blas::<Syr2k>(),
        "trmm" => blas::<Trmm>(),
        "trsm" => blas::<Trsm>(),
        "getrf" => driver::<Getrf>(),
        "getrs" => driver::<Getrs>(),
        "gesv" => driver::<Gesv>(),
        "getri" => driver::<Getri>(),
        "gecon" | "pocon" => driver::<Condition>(),
        "potrf" => driver::<Potrf>(),
        "potrs" => driver::<Potrs>(),
        "posv" => driver::<Posv>(),
        "potri" => driver::<Potri>(),
        "trtrs" => driver::<Trtrs>(),
        "trtri" => driver::<Trtri>(),
        "geqrf" => driver::<Geqrf>(),
        "orgqr" | "ungqr" => driver::<Orgqr>(),
        "ormqr" | "unmqr" => driver::<Ormqr>(),
        "geqp3" => driver::<Geqp3>(),
        "gels" => driver::<Gels>(),
        "gelsd" => driver::<Gelsd>(),
        "syev" | "heev" | "syevd" | "heevd" => driver::<Syev>(),
        "syevr" | "heevr" => driver::<Syevr>(),
        "sygvd" | "hegvd" => driver::<Sygvd>(),
        "geev" => driver::<Geev>(),
        "gesdd" | "gesvd" => driver::<Svd>(),
        "qrdc2" => driver::<Qrdc2>(),
        "qrls" => driver::<Qrls>(),
        _ => unreachable!("{family} is missing from the catalog"),
    }
}

fn work_of(call: impl Call) -> (u64, Result<Work, Reason>) {
    // SAFETY: a check reads no array, only single numbers, which are there; and the routine is never run.
    (call.bulk(), unsafe { call.check(&Provider::NOMINAL) }.map(|routine| routine.work()))
}

impl Example {
    /// One size stands for all the dimensions. An error says what is wrong.
    pub fn new(routine: &str, sizes: &[i64]) -> Result<Self, String> {
        let name = Name::parse(routine).ok_or_else(|| {
            let distance = |name: &Name| strsim::levenshtein(&name.to_string(), &routine.to_lowercase());
            format!(
                "{routine:?} is not a routine that is offloaded; the nearest is {}",
                Name::all().min_by_key(distance).unwrap_or_default()
            )
        })?;
        let shape = entry(name.family).0;
        if sizes.len() != 1 && sizes.len() != shape.len() {
            return Err(format!("{name} takes the dimensions {}, or one for all", shape.join(" ")));
        }
        if let Some(size) = sizes.iter().find(|&&size| !(0..=i32::MAX.into()).contains(&size)) {
            return Err(format!("{size} is not a dimension from 0 to {}", i32::MAX));
        }
        Ok(Self {
            name,
            dimensions: shape.iter().copied().zip(sizes.iter().copied().cycle()).collect(),
            options: vec![],
        })
    }

    /// The call of this order by which the routine is benchmarked and calibrated.
    pub fn typical(name: Name, order: usize) -> Self {
        let proportions: &[usize] = match name.family {
            "geqp3" | "qrdc2" => &[2, 1],
            "gels" | "gelsd" | "qrls" => &[2, 1, 0],
            "gesv" | "posv" => &[1, 0],
            _ => &[1],
        };
        let sizes = proportions.iter().map(|multiple| (multiple * order).max(1) as i64).cycle();
        Self { name, dimensions: entry(name.family).0.iter().copied().zip(sizes).collect(), options: vec![] }
    }

    /// Adds `word`, if it is an option such as `jobz=N`.
    pub fn add_option(&mut self, word: &str) -> Option<()> {
        let (key, &[letter]) = word.split_once('=').map(|(key, value)| (key, value.as_bytes()))? else { return None };
        self.options.push((OPTIONS.into_iter().find(|known| known.eq_ignore_ascii_case(key))?, letter));
        Some(())
    }

    pub fn largest(&self) -> i64 {
        self.dimensions.iter().map(|&(_, size)| size).max().unwrap_or(0)
    }

    /// The call of the same proportions whose largest dimension is `largest`.
    pub fn scaled_to(&self, largest: usize) -> Self {
        let scale = |size| ((size as f64 * largest as f64 / self.largest().max(1) as f64).round() as i64).max(1);
        Self { dimensions: self.dimensions.iter().map(|&(name, size)| (name, scale(size))).collect(), ..self.clone() }
    }

    /// Or the reason for which such a call is never offloaded.
    pub fn work(&self) -> Result<Work, Reason> {
        entry(self.name.family).1(self).1
    }

    /// See [`Call::bulk`].
    pub fn bulk(&self) -> u64 {
        entry(self.name.family).1(self).0
    }

    fn sizes(&self) -> [i64; 4] {
        let size = |wanted| self.dimensions.iter().find(|&&(name, _)| name == wanted).map_or(0, |&(_, size)| size);
        ["m", "n", "k", "nrhs"].map(size)
    }

    fn option(&self, wanted: &str, default: u8) -> u8 {
        self.options
            .iter()
            .rfind(|&&(name, _)| name == wanted)
            .map_or(default, |&(_, letter)| letter.to_ascii_uppercase())
    }

    /// The leading dimension of A where it is square and stands on a side.
    fn order(&self) -> i64 {
        let [m, n, ..] = self.sizes();
        if m == 0 || self.option("side", b'L') != b'L' { n.max(1) } else { m }
    }

    fn level3(&self) -> level3::Arguments {
        let ([m, n, k, _], is_gemm) = (self.sizes(), self.name.family == "gemm");
        let rows = if self.dimensions[0].0 == "m" { m } else { n }.max(1);
        level3::Arguments {
            name: self.name,
            side: self.option("side", b'L'),
            uplo: b'U',
            transa: b'N',
            transb: b'N',
            diag: b'N',
            m,
            n,
            k,
            alpha: Scalar::ONE,
            lda: self.order(),
            ldb: if is_gemm { k.max(1) } else { rows },
            beta: Scalar::real((self.option("update", b'N') == b'C').into()),
            ldc: rows,
            ..Default::default()
        }
    }

    fn lapack(&self) -> lapack::Arguments {
        static ONES: (f64, f32) = (1.0, 1.0);
        let one = if self.name.precision.is_double() { &raw const ONES.0 as usize } else { &raw const ONES.1 as usize };
        let ([m, n, k, nrhs], ample) = (self.sizes(), i64::MAX);
        let (tall, vectors) = (m.max(n).max(1), if self.name.family == "gesdd" { b'S' } else { b'V' });
        let [jobu, jobvt] = ["jobu", "jobvt"].map(|name| self.option(name, b'S'));
        #[rustfmt::skip]
        let arguments = lapack::Arguments {
            name: self.name, m, n, k, nrhs, trans: b'N', uplo: b'L', diag: b'N', norm: b'1', range: b'A', itype: 1,
            side: self.option("side", b'L'), jobz: self.option("jobz", vectors), jobu, jobvt,
            jobvl: b'N', jobvr: self.option("jobvr", b'V'),
            lda: self.order(), ldb: tall, ldc: m, ldz: tall, ldu: m, ldvt: n, ldvl: 1, ldvr: tall,
            anorm: one, rcond: one, lwork: ample, lrwork: ample, liwork: ample, ..Default::default()
        };
        arguments
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        self.dimensions.iter().try_for_each(|(name, size)| write!(f, " {name}={size}"))?;
        self.options.iter().try_for_each(|&(name, letter)| write!(f, " {name}={}", letter as char))
    }
}
