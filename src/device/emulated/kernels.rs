//! The emulated device's kernels: OpenBLAS, on the device's own memory.

use super::faults::Faults;
use super::memory::Memory;
use crate::cpu;
use crate::cpu::fortran::Argument;
use crate::cpu::fortran::{self, Argument::*};
use crate::device::{Batched, Error, Factor, IntVector, Kernel, Result};
use crate::matrix::scalar::{Precision, Scalar};
use crate::matrix::{Block, Datatype, Gpu, MatMut, MatRef, Matrix, Op, OwnedMatrix, Part, Side};
use std::collections::BTreeMap;
use std::sync::Mutex;

type M = Matrix<Gpu>;

/// cuSOLVER declines the SVD of a matrix whose least singular value is below about this many
/// roundoffs of the largest.
const SINGULAR_ROUNDOFFS: f64 = 1000.0;

/// Runs kernels in one precision.
struct Context<'a> {
    memory: &'a Memory,
    precision: Precision,
}

pub fn run(kernel: &Kernel, memory: &Memory, faults: &Faults) -> Result<()> {
    // Its matrix may have no precision.
    if let Kernel::Zero { c } = *kernel {
        memory.zero(c);
        return Ok(());
    }
    let context = Context {
        memory,
        precision: kernel.matrices()[0].precision(),
    };
    context.run(kernel)?;
    for output in decomposition_outputs(kernel) {
        if faults.corrupts() {
            corrupt(output, memory);
        }
    }
    Ok(())
}

/// Changes the last element of a vector or the first of a matrix, in a way that keeps a
/// spectrum in order.
pub fn corrupt(output: M, memory: &Memory) {
    if output.datatype() == Datatype::Int32 {
        let last = output.cut(Side::Left, output.rows() - 1..output.rows());
        let out_of_range = OwnedMatrix::of_integers(&[i32::MAX]).expect("memory");
        return memory.view(last).assign(out_of_range.as_ref());
    }
    let mut view = memory.view(output);
    let row = if output.cols() == 1 {
        output.rows() - 1
    } else {
        0
    };
    let value = view.as_ref().get(row, 0);
    let first = view.as_ref().get(0, 0);
    let wrong = match output.cols() {
        1 if 0.0 < value.re && value.re < first.re => value.times(0.5),
        _ => Scalar {
            re: value.re + 0.5 + value.re.abs(),
            ..value
        },
    };
    view.set(row, 0, wrong);
}

fn decomposition_outputs(kernel: &Kernel) -> Vec<M> {
    use Factor::*;
    let factor = match *kernel {
        Kernel::Factor(factor) => factor,
        Kernel::Batched(Batched::Getrf { a, .. } | Batched::Potrf { a, .. }) => {
            return vec![a.at(a.count - 1)];
        }
        Kernel::Batched(Batched::Syevd { a, w, .. }) => return vec![a.at(a.count - 1), w.at(0)],
        _ => return vec![],
    };
    match factor {
        Getrf { a, pivots } => vec![a, pivots.column()],
        Geqrf { a, tau } => vec![a, tau],
        Syevd {
            a,
            w,
            vectors: true,
        } => vec![a, w],
        Potrf { a, .. } | Sytrf { a, .. } | Orgqr { a, .. } => vec![a],
        Syevd { w, .. } => vec![w],
        Sytrd { d, e, tau, .. } => vec![d, e, tau],
        Geev { w, right, .. } => [w].into_iter().chain(right).collect(),
        Svd { s, vectors, .. } => [s]
            .into_iter()
            .chain(vectors.into_iter().flat_map(|(u, vh)| [u, vh]))
            .collect(),
        Getrs { .. } | Laswp { .. } | Ormqr { .. } => vec![],
    }
}

impl Context<'_> {
    fn run(&self, kernel: &Kernel) -> Result<()> {
        let at = |matrix| self.at(matrix);
        match *kernel {
            Kernel::Gemm {
                alpha,
                op_a,
                a,
                op_b,
                b,
                beta,
                c,
            } => {
                let (m, k) = op_a.orient(a.rows(), a.cols());
                self.call(
                    "gemm",
                    &[
                        self.op(op_a),
                        self.op(op_b),
                        Int(m),
                        cols(c),
                        Int(k),
                        Number(alpha),
                        at(a),
                        ld(a),
                        at(b),
                        ld(b),
                        Number(beta),
                        at(c),
                        ld(c),
                    ],
                );
            }
            Kernel::Symm {
                side,
                hermitian,
                alpha,
                a,
                b,
                beta,
                c,
            } => {
                self.call(
                    if hermitian {
                        self.either("symm", "hemm")
                    } else {
                        "symm"
                    },
                    &[
                        on(side),
                        uplo(a),
                        rows(c),
                        cols(c),
                        Number(alpha),
                        at(a),
                        ld(a),
                        at(b),
                        ld(b),
                        Number(beta),
                        at(c),
                        ld(c),
                    ],
                );
            }
            Kernel::Gram {
                alpha,
                op,
                a,
                beta,
                c,
            } => {
                let (n, k) = op.orient(a.rows(), a.cols());
                self.call(
                    self.either("syrk", "herk"),
                    &[
                        uplo(c),
                        self.op(op),
                        Int(n),
                        Int(k),
                        Number(alpha),
                        at(a),
                        ld(a),
                        Number(beta),
                        at(c),
                        ld(c),
                    ],
                );
            }
            Kernel::Trsm {
                side,
                alpha,
                op,
                unit,
                a,
                b,
            } => self.call("trsm", &self.triangular(side, alpha, op, unit, a, b)),
            Kernel::Trmm {
                side,
                alpha,
                op,
                unit,
                a,
                b,
                c,
            } => {
                if b.address() != c.address() {
                    self.run(&Kernel::Copy {
                        op: Op::Plain,
                        from: b,
                        to: c,
                    })?;
                }
                self.call("trmm", &self.triangular(side, alpha, op, unit, a, c));
            }
            Kernel::ScaleColumns { a, by } => {
                for col in 0..a.cols() {
                    self.call(
                        "scal",
                        &[
                            rows(a),
                            Number(self.view(by).as_ref().get(col, 0)),
                            at(a.columns(col..col + 1)),
                            Int(1),
                        ],
                    );
                }
            }
            Kernel::ScaleRows { from, by, to } => {
                let from = self.view(from);
                let by = self.view(by);
                self.view(to)
                    .fill(|row, col| by.as_ref().get(row, 0) * from.as_ref().get(row, col));
            }
            Kernel::Zero { c } => self.memory.zero(c),
            Kernel::ZeroTriangle { c } => {
                for col in 0..c.cols() {
                    self.memory
                        .zero(c.block(&Block::new(c.stored_rows(col), col..col + 1)));
                }
            }
            Kernel::Copy { op, from, to } => {
                let from = self.view(from);
                self.view(to)
                    .fill(|row, col| element(op, from.as_ref(), row, col));
            }
            Kernel::Add {
                alpha,
                op,
                a,
                beta,
                c,
            } => {
                let a = self.view(a);
                let mut sum = self.view(c);
                for col in 0..c.cols() {
                    for row in 0..c.rows() {
                        let added = alpha * element(op, a.as_ref(), row, col);
                        sum.set(row, col, added + beta * sum.as_ref().get(row, col));
                    }
                }
            }
            Kernel::CopyTriangle { from, to } => {
                self.call(
                    "lacpy",
                    &[
                        uplo(from),
                        rows(to),
                        rows(to),
                        at(from),
                        ld(from),
                        at(to),
                        ld(to),
                    ],
                );
            }
            Kernel::Factor(factor) => return self.factor(factor),
            Kernel::Batched(batched) => {
                return (0..batched.count())
                    .try_for_each(|at| self.one_of(batched.cut(at..at + 1)));
            }
        }
        Ok(())
    }

    fn one_of(&self, batched: Batched) -> Result<()> {
        let (factor, info) = match batched {
            Batched::Gemm {
                op_a,
                a,
                op_b,
                b,
                beta,
                c,
            } => {
                return self.run(&Kernel::Gemm {
                    alpha: Scalar::ONE,
                    op_a,
                    a: a.first,
                    op_b,
                    b: b.first,
                    beta,
                    c: c.first,
                });
            }
            Batched::Getrs { a, pivots, b } => {
                return self.factor(Factor::Getrs {
                    op: Op::Plain,
                    a: a.first,
                    pivots,
                    b: b.first,
                });
            }
            Batched::Potrf { a, info } => return self.factor(Factor::Potrf { a: a.first, info }),
            Batched::Getrf { a, pivots, info } => (Factor::Getrf { a: a.first, pivots }, info),
            Batched::Syevd { a, w, info } => (
                Factor::Syevd {
                    a: a.first,
                    w: w.first,
                    vectors: true,
                },
                info,
            ),
        };
        let failed =
            OwnedMatrix::of_integers(&[self.factor(factor).is_err().into()]).expect("memory");
        self.view(info.column()).assign(failed.as_ref());
        Ok(())
    }

    /// The arguments of trsm and trmm.
    fn triangular(
        &self,
        side: Side,
        alpha: Scalar,
        op: Op,
        unit: bool,
        a: M,
        b: M,
    ) -> [Argument; 11] {
        [
            on(side),
            uplo(a),
            self.op(op),
            flag(unit, b'U'),
            rows(b),
            cols(b),
            Number(alpha),
            self.at(a),
            ld(a),
            self.at(b),
            ld(b),
        ]
    }

    fn factor(&self, factor: Factor) -> Result<()> {
        let at = |matrix| self.at(matrix);
        let lower = Letter(b'L');
        let complex = self.precision.is_complex();
        match factor {
            Factor::Getrf { a, pivots } => self.lapack(
                "getrf",
                &[rows(a), cols(a), at(a), ld(a), at(pivots.column())],
                "",
                a,
            ),
            Factor::Getrs { op, a, pivots, b } => self.lapack(
                "getrs",
                &[
                    self.op(op),
                    rows(a),
                    cols(b),
                    at(a),
                    ld(a),
                    at(pivots.column()),
                    at(b),
                    ld(b),
                ],
                "",
                a,
            ),
            Factor::Laswp { a, pivots } => {
                let named =
                    OwnedMatrix::copy_of(self.view(pivots.column()).as_ref()).expect("memory");
                assert!(
                    (1..)
                        .zip(named.integers())
                        .all(|(row, pivot)| (row..=a.rows() as i32).contains(pivot))
                );
                self.call(
                    "laswp",
                    &[
                        cols(a),
                        at(a),
                        ld(a),
                        Int(1),
                        rows(pivots.column()),
                        at(pivots.column()),
                        Int(1),
                    ],
                );
                Ok(())
            }
            Factor::Sytrf { a, pivots } => self.lapack(
                "sytrf",
                &[uplo(a), rows(a), at(a), ld(a), at(pivots.column())],
                "wl",
                a,
            ),
            Factor::Potrf { a, info } => {
                self.call("potrf", &[lower, rows(a), at(a), ld(a), at(info.column())]);
                Ok(())
            }
            Factor::Sytrd { a, d, e, tau } => self.lapack(
                self.either("sytrd", "hetrd"),
                &[lower, rows(a), at(a), ld(a), at(d), at(e), at(tau)],
                "wl",
                a,
            ),
            Factor::Geqrf { a, tau } => {
                self.lapack("geqrf", &[rows(a), cols(a), at(a), ld(a), at(tau)], "wl", a)
            }
            Factor::Orgqr { a, tau } => self.lapack(
                self.either("orgqr", "ungqr"),
                &[rows(a), cols(a), rows(tau), at(a), ld(a), at(tau)],
                "wl",
                a,
            ),
            Factor::Ormqr {
                side,
                op,
                a,
                tau,
                c,
            } => self.lapack(
                self.either("ormqr", "unmqr"),
                &[
                    on(side),
                    self.op(op),
                    rows(c),
                    cols(c),
                    cols(a),
                    at(a),
                    ld(a),
                    at(tau),
                    at(c),
                    ld(c),
                ],
                "wl",
                c,
            ),
            Factor::Syevd { a, w, vectors } => self.lapack(
                self.either("syevd", "heevd"),
                &[flag(vectors, b'V'), lower, rows(a), at(a), ld(a), at(w)],
                self.either("wlwl", "wlwlwl"),
                a,
            ),
            Factor::Geev { a, w, right } => {
                let wi = (!complex).then(|| Array(w.address_of(a.rows(), 0)));
                let vr = right.unwrap_or(a);
                let mut arguments = vec![
                    Letter(b'N'),
                    flag(right.is_some(), b'V'),
                    rows(a),
                    at(a),
                    ld(a),
                    at(w),
                ];
                arguments.extend(wi.into_iter().chain([at(a), ld(a), at(vr), ld(vr)]));
                self.lapack("geev", &arguments, self.either("wl", "wlw"), a)
            }
            Factor::Svd {
                a,
                s,
                vectors,
                info,
            } => self.svd(a, s, vectors, info),
        }
    }

    fn svd(&self, a: M, s: M, vectors: Option<(M, M)>, info: IntVector) -> Result<()> {
        let at = |matrix| self.at(matrix);
        let job = flag(vectors.is_some(), b'A');
        let (u, vh) = vectors.unwrap_or((a, a));
        let kept = OwnedMatrix::copy_of(self.view(a).as_ref()).expect("memory");
        let arguments = [
            job,
            rows(a),
            cols(a),
            at(a),
            ld(a),
            at(s),
            at(u),
            ld(u),
            at(vh),
            ld(vh),
        ];
        self.lapack("gesdd", &arguments, self.either("wlw", "wlww"), a)?;
        self.view(a).assign(kept.as_ref());
        let value = |row| self.view(s).as_ref().get(row, 0).re;
        let floor = SINGULAR_ROUNDOFFS * self.precision.epsilon() * value(0);
        let declines = value(s.rows() - 1) <= floor;
        if declines {
            let results = [s]
                .into_iter()
                .chain(vectors.into_iter().flat_map(<[M; 2]>::from));
            results.for_each(|result| self.view(result).fill(|_, _| Scalar::real(f64::NAN)));
        }
        let answer = OwnedMatrix::of_integers(&[declines.into()]).expect("memory");
        self.view(info.column()).assign(answer.as_ref());
        Ok(())
    }

    /// Appends `work` (`w` for an array and `l` for its length, ample for `like`) and `info`.
    fn lapack(&self, family: &str, arguments: &[Argument], work: &str, like: M) -> Result<()> {
        let long = like.rows().max(like.cols());
        let short = like.rows().min(like.cols());
        let length = 6 * short * short + 200 * long + 5000;
        let mut arrays: Vec<Vec<u128>> = work
            .chars()
            .map(|kind| vec![0; length * usize::from(kind == 'w')])
            .collect();
        let work = arrays.iter_mut().map(|array| {
            if array.is_empty() {
                Int(length)
            } else {
                Array(array.as_mut_ptr() as usize)
            }
        });
        let mut info = 0i32;
        self.call(
            family,
            &arguments
                .iter()
                .copied()
                .chain(work)
                .chain([Array(&raw mut info as usize)])
                .collect::<Vec<_>>(),
        );
        assert!(info >= 0, "{family} refused argument {info}");
        if info == 0 {
            Ok(())
        } else {
            Err(Error::Degenerate)
        }
    }

    fn call(&self, family: &str, arguments: &[Argument]) {
        // Cached, because the testers make a million calls.
        static KNOWN: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
        let find = |symbol: &String| {
            cpu::openblas()
                .and_then(|library| library.symbol(symbol))
                .expect("OpenBLAS")
        };
        let symbol = format!("{}{family}_", self.precision.letter());
        let routine = *KNOWN.lock().unwrap().entry(symbol).or_insert_with_key(find);
        // SAFETY: each list above is its routine's, and the arrays are checked.
        unsafe { fortran::call(routine, self.precision, arguments) }.expect("32-bit sizes");
    }

    fn at(&self, matrix: M) -> Argument {
        Array(self.memory.checked(matrix))
    }

    fn view(&self, matrix: M) -> MatMut<'_> {
        self.memory.view(matrix)
    }

    fn either<'a>(&self, real: &'a str, complex: &'a str) -> &'a str {
        if self.precision.is_complex() {
            complex
        } else {
            real
        }
    }

    fn op(&self, op: Op) -> Argument {
        Letter(match op {
            Op::Plain => b'N',
            Op::Adjoint if self.precision.is_complex() => b'C',
            Op::Adjoint | Op::Transpose => b'T',
        })
    }
}

/// Of `op(matrix)`.
fn element(op: Op, matrix: MatRef, row: usize, col: usize) -> Scalar {
    let (row, col) = op.orient(row, col);
    if op == Op::Adjoint {
        matrix.get(row, col).conjugate()
    } else {
        matrix.get(row, col)
    }
}

fn rows(matrix: M) -> Argument {
    Int(matrix.rows())
}

fn cols(matrix: M) -> Argument {
    Int(matrix.cols())
}

fn ld(matrix: M) -> Argument {
    Int(matrix.ld())
}

fn on(side: Side) -> Argument {
    Letter(side.first(b'L', b'R').0)
}

fn flag(on: bool, letter: u8) -> Argument {
    Letter(if on { letter } else { b'N' })
}

fn uplo(matrix: M) -> Argument {
    match matrix.part() {
        Part::Upper => Letter(b'U'),
        Part::Lower => Letter(b'L'),
        Part::Full => panic!("the kernel needs a triangle"),
    }
}
