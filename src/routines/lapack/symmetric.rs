//! syev, syevd, syevr and sygvd, with their Hermitian twins. All use divide and conquer.

use super::arguments::{Integers, Source, ensure, wants};
use super::definite::Definite;
use super::steps::{OnGpu, OnHost, deliver, read, replace, update, write};
use super::traces::Traces;
use super::triangular::solve_effort;
use super::{Driver, cholesky, graded, verify};
use crate::cost::{Algorithm, Effort, Reason};
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Op, Operand, Part, Side};
use crate::routines::arguments::Checked;
use crate::scalar::Scalar;
use crate::transfer::Pipeline;
use std::ops::Range;

/// The least `lwork`, once `lrwork` and `liwork` have been checked against theirs.
fn documented_work(x: &Source, n: usize, vectors: bool) -> Checked<usize> {
    let square = n * n;
    // The real routine's lwork, the complex one's lwork and lrwork, and liwork.
    let (real, complex, reals, integers) = match x.name.family {
        "syev" | "heev" => (3 * n - 1, 2 * n - 1, 0, 0),
        "syevr" | "heevr" => (26 * n, 2 * n, 24 * n, 10 * n),
        _ if n == 1 => (1, 1, 1, 1),
        _ if vectors => (1 + 6 * n + 2 * square, 2 * n + square, 1 + 5 * n + 2 * square, 3 + 5 * n),
        _ => (2 * n + 1, n + 1, n, 1),
    };
    ensure(x.liwork >= integers as i64 && (!x.is_complex() || x.lrwork >= reals as i64))?;
    Ok(if x.is_complex() { complex } else { real })
}

/// The CPU computes only the `share` of the vectors that is wanted, and the GPU all or none.
fn effort(order: usize, share: f64) -> Effort {
    let n = order as f64;
    let vectors = |share| Effort::of(Algorithm::SymmetricVectors, share * n * n * n, n);
    let both_ways = vectors(share).cpu_only() + vectors(1.0).gpu_only();
    Effort::of(Algorithm::SymmetricValues, n * n * n, n) + both_ways.when(share > 0.0) + verify::effort()
}

pub struct Syev {
    a: OnHost,
    w: OnHost,
    vectors: bool,
    enough_work: usize,
}

impl Syev {
    fn vectors(&self) -> Option<Operand> {
        self.vectors.then(|| replace(self.a.with_part(Part::Full)))
    }

    fn load(&self, pipeline: &mut Pipeline) -> Result<OnGpu> {
        graded::screen_hermitian(self.a, |_| 1.0).and_then(|()| pipeline.load_hermitian(self.a))
    }

    /// Returns the eigenvalues of the matrix whose lower triangle is `a`. Any vectors take its place.
    fn solve(&self, pipeline: &mut Pipeline, a: OnGpu) -> Result<Vec<f64>> {
        let w = pipeline.like(Op::Plain, self.w)?;
        let run = |pipeline: &mut Pipeline| {
            pipeline.factor(Factor::Syevd { a, w, vectors: self.vectors });
            pipeline.fetch_spectrum(w, f64::total_cmp)
        };
        if !self.vectors {
            let (traces, values) = (Traces::for_eigenvalues(pipeline, a)?, run(pipeline)?);
            let largest = verify::largest(values.iter().copied());
            return traces.verify(values.iter().copied().map(Scalar::real), largest).map(|()| values);
        }
        let (x, ax) = pipeline.probe_hermitian(a)?;
        let (values, vh_x) = (run(pipeline)?, pipeline.product(Op::Adjoint, a, x)?);
        pipeline.verify_spectral(ax, a, &values, vh_x)?;
        pipeline.verify_orthonormal(Op::Plain, a).map(|()| values)
    }
}

impl Driver for Syev {
    const SHAPE: &[&str] = &["n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (a, vectors) = (x.triangle()?, wants(x.jobz, b'V')?);
            Ok(Self { a, w: x.reals(x.w, a.rows()), vectors, enough_work: documented_work(x, a.rows(), vectors)? })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.a), write(self.w)].into_iter().chain(self.vectors())
    }

    fn effort(&self) -> Effort {
        effort(self.a.rows(), self.vectors.into())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.enough_work)
    }

    fn destroyed(&self) -> Option<OnHost> {
        (!self.vectors).then_some(self.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (a, target) = (self.load(pipeline)?, self.vectors().map(|operand| pipeline.target(operand)).transpose()?);
        deliver(&self.solve(pipeline, a)?, self.w);
        target.inspect(|target| pipeline.store(a, target));
        Ok(())
    }
}

pub struct Sygvd {
    form: usize,
    standard: Syev,
    b: OnHost,
}

impl Sygvd {
    /// The standard problem with the same eigenvalues, given B's factor: L⁻¹ A L⁻ᴴ for the first form, and Lᴴ A L for
    /// the others. cuSOLVER's own sygvd would hide it, and only on it can the result be checked whatever B's condition.
    fn reduce(&self, pipeline: &mut Pipeline, lower: OnGpu) -> Result<OnGpu> {
        let triangle = pipeline.load_hermitian(self.standard.a)?;
        let c = pipeline.copy_of(Op::Adjoint, triangle)?;
        pipeline.launch(Kernel::CopyTriangle { from: triangle, to: c });
        let (alpha, unit, a, b) = (Scalar::ONE, false, lower, c);
        for (side, solved, multiplied) in [(Side::Left, Op::Plain, Op::Adjoint), (Side::Right, Op::Adjoint, Op::Plain)]
        {
            pipeline.launch(match self.form {
                1 => Kernel::Trsm { side, alpha, op: solved, unit, a, b },
                _ => Kernel::Trmm { side, alpha, op: multiplied, unit, a, b, c },
            });
        }
        if c.precision().is_complex() {
            pipeline.zero(c.imaginary_diagonal());
        }
        Ok(c.with_part(Part::Lower))
    }
}

impl Driver for Sygvd {
    const SHAPE: &[&str] = &["n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        ensure((1..=3).contains(&x.itype))?;
        // SAFETY: the caller's promise.
        unsafe {
            let standard = Syev::check(x)?;
            let b = x.matrix(x.b, (standard.a.rows(), standard.a.rows()), x.ldb)?.with_part(standard.a.part());
            Ok(Self { form: x.itype as usize, standard, b })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        self.standard.operands().into_iter().chain([update(self.b)])
    }

    fn effort(&self) -> Effort {
        let solves = 1 + usize::from(self.standard.vectors);
        self.standard.effort() + cholesky::factor_effort(self.b) + solve_effort(self.b, solves)
    }

    fn enough_work(&self) -> Option<usize> {
        self.standard.enough_work()
    }

    fn destroyed(&self) -> Option<OnHost> {
        self.standard.destroyed()
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let weight = |at| self.b.get(at, at).re.powf(if self.form == 1 { -0.5 } else { 0.5 });
        graded::screen_hermitian(self.standard.a, weight)?;
        let b = Definite::factor(pipeline, self.b)?;
        b.verify(pipeline)?;
        let c = self.reduce(pipeline, b.lower)?;
        let target = self.standard.vectors().map(|operand| pipeline.target(operand)).transpose()?;
        deliver(&self.standard.solve(pipeline, c)?, self.standard.w);
        if let Some(target) = target {
            pipeline.launch(match self.form {
                3 => Kernel::multiply(Op::Plain, false, b.lower, c, c),
                _ => Kernel::solve(Op::Adjoint, false, b.lower, c),
            });
            pipeline.store(c, &target);
        }
        Ok(())
    }
}

enum Selection {
    Indices(Range<usize>),
    /// Above the first and up to the second.
    Values(f64, f64),
}

pub struct Syevr {
    all: Syev,
    selection: Selection,
    /// As wide as it can need to be; only the columns that are found are known to exist.
    z: Option<OnHost>,
    found: Integers,
    support: Option<Integers>,
}

impl Driver for Syevr {
    const SHAPE: &[&str] = &["n"];

    unsafe fn check(x: &Source) -> Checked<Self> {
        // SAFETY: the caller's promise. A bound is read only if the range uses it.
        unsafe {
            let all = Syev::check(x)?;
            let n = all.a.rows();
            let index = |address| x.integers(address, 1).read().sum::<i64>();
            let (selection, most) = match x.range.to_ascii_uppercase() {
                b'A' => (Selection::Indices(0..n), n),
                b'I' => {
                    let (first, last) = (index(x.il), index(x.iu));
                    ensure(1 <= first && first <= last && last <= x.n)?;
                    (Selection::Indices(first as usize - 1..last as usize), (last - first + 1) as usize)
                }
                b'V' => {
                    let (lower, upper) = (x.real(x.lower), x.real(x.upper));
                    ensure(lower < upper).map(|()| (Selection::Values(lower, upper), n))?
                }
                _ => return Err(Reason::Invalid),
            };
            ensure(x.ldz >= 1)?;
            let z = all.vectors.then(|| x.matrix(x.z, (n, most), x.ldz)).transpose()?;
            let whole_spectrum = matches!(selection, Selection::Indices(_)) && most == n;
            let support = (all.vectors && whole_spectrum).then(|| x.integers(x.isuppz, 2 * n));
            Ok(Self { all, selection, z, found: x.integers(x.found, 1), support })
        }
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.all.a), write(self.all.w)].into_iter().chain(self.z.map(write))
    }

    fn effort(&self) -> Effort {
        effort(self.all.a.rows(), self.z.map_or(0.0, |z| z.cols() as f64 / z.rows() as f64))
    }

    fn enough_work(&self) -> Option<usize> {
        self.all.enough_work()
    }

    fn destroyed(&self) -> Option<OnHost> {
        Some(self.all.a)
    }

    fn run(&self, pipeline: &mut Pipeline) -> Result<()> {
        let a = self.all.load(pipeline)?;
        let values = self.all.solve(pipeline, a)?;
        let chosen = match self.selection {
            Selection::Indices(ref indices) => indices.clone(),
            Selection::Values(lower, upper) => {
                let up_to = |bound| values.partition_point(|&value| value <= bound);
                up_to(lower)..up_to(upper)
            }
        };
        if let Some(z) = self.z {
            pipeline.store_in(a.columns(chosen.clone()), z.columns(0..chosen.len()))?;
        }
        pipeline.flush()?;
        deliver(&values[chosen.clone()], self.all.w);
        self.found.write([chosen.len() as i64]);
        // The vectors of a dense matrix have no leading or trailing zeros to speak of.
        self.support.inspect(|support| support.write([1, a.rows() as i64].into_iter().cycle()));
        Ok(())
    }
}
