//! sytrd, orgtr and ormtr, with their Hermitian twins.
//!
//! Of a lower triangle, Q's reflectors are those of a QR without the first row. An upper triangle
//! is the same with all rows and columns in reverse, so the device sees only lower ones.

use super::{graded, symmetric};
use crate::cost::{Effort, Reason};
use crate::device::{Factor, Result};
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Op, Operand, OwnedMatrix, Part, Side};
use crate::routines::arguments::Array;
use crate::routines::driver::Driver;
use crate::routines::lapack::orthogonal::qr;
use crate::routines::lapack::verify::{self, PROBES};
use crate::routines::source::{Checked, Source, side, sizes, triangle};
use crate::routines::steps::{OnGpu, OnHost, Steps, elements_for, read, replace, update};
use crate::transfer::ValueCheck;
use crate::transfer::caller::Outputs;

/// Reverses the rows of `a` for the left `side`, and its columns for the right.
fn reverse(steps: &mut Steps, side: Side, a: OnGpu) -> Result<()> {
    let order = Vec::from_iter((0..a.length(side)).rev());
    if side == Side::Left {
        return steps.permute_rows(a, &order);
    }
    let transposed = steps.copy_of(Op::Transpose, a)?;
    steps.permute_rows(transposed, &order)?;
    steps.copy(Op::Transpose, transposed, a);
    Ok(())
}

/// Without its first row and its last column, `a` has its subdiagonal on the diagonal.
fn below_first_row(a: OnGpu) -> OnGpu {
    let n = a.rows();
    a.with_part(Part::Full).block(&Block::new(1..n, 0..n - 1))
}

/// Where the caller has a reduction's reflectors.
#[derive(Clone, Copy)]
struct Reflectors {
    a: OnHost,
    tau: OnHost,
}

impl Reflectors {
    fn check(x: &Source, order: usize) -> Checked<Self> {
        let a = x.matrix(Array::A, (order, order), x.lda)?;
        let a = a.with_part(triangle(x.uplo)?);
        if order == 1 {
            return Err(Reason::Empty);
        }
        Ok(Self {
            a,
            tau: x.vector(Array::Tau, order - 1),
        })
    }

    fn is_upper(&self) -> bool {
        self.a.part() == Part::Upper
    }

    /// Maps `a` between the caller's order and the device's, on each of these `sides`.
    fn reorder(&self, steps: &mut Steps, sides: &[Side], a: OnGpu) -> Result<()> {
        if self.is_upper() {
            for &side in sides {
                reverse(steps, side, a.with_part(Part::Full))?;
            }
        }
        Ok(())
    }

    /// Returns them and tau as a QR has them.
    fn load(&self, steps: &mut Steps) -> Result<(OnGpu, OnGpu)> {
        let a = steps.like(Op::Plain, self.a)?;
        let stored = a.with_part(self.a.part()).strict();
        steps.send(self.a.strict(), stored, ValueCheck::Finite);
        let tau = steps.load(self.tau, ValueCheck::Finite)?;
        self.reorder(steps, &Side::BOTH, a)?;
        self.reorder(steps, &[Side::Left], tau)?;
        Ok((below_first_row(a), tau))
    }
}

pub struct Sytrd {
    reflectors: Reflectors,
    d: OnHost,
    e: OnHost,
}

impl Driver for Sytrd {
    const DIMENSIONS: &[&str] = &["n"];

    fn check(x: &Source) -> Checked<Self> {
        let [n] = sizes([x.n])?;
        Ok(Self {
            reflectors: Reflectors::check(x, n)?,
            d: x.reals(Array::W, n),
            e: x.reals(Array::Wi, n - 1),
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [update(self.reflectors.a)]
    }

    /// It is nearly all the work of finding eigenvalues.
    fn effort(&self) -> Effort {
        symmetric::effort(self.d.rows(), 0.0)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(1)
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let reflectors = self.reflectors;
        let host = reflectors.a;
        let n = host.rows();
        let precision = host.precision();
        graded::check_hermitian(steps.view(host), |_| 1.0)?;
        let lower = steps.load_hermitian(host)?;
        let target = steps.target(update(host))?;
        let a = steps.with_both_triangles(lower)?;
        reflectors.reorder(steps, &Side::BOTH, a)?;
        let x = steps.probes(precision, n)?;
        let ax = steps.product(Op::Plain, a, x)?;

        let d = steps.like(Op::Plain, self.d)?;
        let e = steps.like(Op::Plain, self.e)?;
        let tau = steps.like(Op::Plain, reflectors.tau)?;
        steps.factor(Factor::Sytrd {
            a: a.with_part(Part::Lower),
            d,
            e,
            tau,
        });
        let [d, e, tau_values] = steps.fetch_all([d, e, tau])?;

        // A X must be Q T Qᴴ X.
        let below = below_first_row(a);
        steps.ormqr(Side::Left, Op::Adjoint, below, tau, x.cut(Side::Left, 1..n))?;
        let x = steps.fetch(x)?;
        let found = steps.load_values(precision, n, PROBES, |row, col| {
            let above = (row > 0).then(|| e.get(row - 1, 0) * x.get(row - 1, col));
            let beneath = (row + 1 < n).then(|| e.get(row, 0) * x.get(row + 1, col));
            d.get(row, 0) * x.get(row, col) + above.into_iter().chain(beneath).sum()
        })?;
        steps.ormqr(
            Side::Left,
            Op::Plain,
            below,
            tau,
            found.cut(Side::Left, 1..n),
        )?;
        let [found, ax] = steps.fetch_all([found, ax])?;
        let norm = verify::largest(d.values().chain(e.values()).map(Scalar::abs));
        verify::agrees(found.as_ref(), |row, col| ax.get(row, col), n, norm)?;
        qr::verify_unitary(steps, below, tau)?;

        // The caller gets the T that was checked in A too.
        for (values, place) in [(&d, a.diagonal()), (&e, below.diagonal())] {
            let column =
                steps.load_values(precision, place.cols(), 1, |row, _| values.get(row, 0))?;
            steps.copy(Op::Transpose, column, place);
        }
        reflectors.reorder(steps, &Side::BOTH, a)?;
        steps.store(a.with_part(host.part()), &target);
        let outputs = [(self.d, &d), (self.e, &e), (reflectors.tau, &tau_values)];
        let in_callers_order = |(vector, values): (OnHost, &OwnedMatrix)| {
            let last = vector.rows() - 1;
            elements_for(vector, |row| {
                values.get(
                    if reflectors.is_upper() {
                        last - row
                    } else {
                        row
                    },
                    0,
                )
            })
        };
        outputs.into_iter().map(in_callers_order).collect()
    }
}

pub struct Orgtr(Reflectors);

impl Orgtr {
    fn q(&self) -> Operand {
        replace(self.0.a.with_part(Part::Full))
    }
}

impl Driver for Orgtr {
    const DIMENSIONS: &[&str] = &["n"];

    fn check(x: &Source) -> Checked<Self> {
        let [n] = sizes([x.n])?;
        Reflectors::check(x, n).map(Self)
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        [read(self.0.a.strict()), read(self.0.tau), self.q()]
    }

    fn effort(&self) -> Effort {
        let count = self.0.tau.rows();
        qr::form_effort(self.q().matrix.corner(count, count), count)
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.0.tau.rows())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let n = self.0.a.rows();
        let (reflectors, tau) = self.0.load(steps)?;
        let target = steps.target(self.q())?;
        let q = steps.identity(tau.precision(), n, n)?;
        let formed = q.block(&Block::new(1..n, 1..n));
        steps.copy(Op::Plain, reflectors, formed);
        steps.orgqr(formed, tau)?;
        qr::verify_formed(steps, formed, reflectors, tau)?;
        self.0.reorder(steps, &Side::BOTH, q)?;
        steps.store(q, &target);
        Ok(vec![])
    }
}

pub struct Ormtr {
    side: Side,
    op: Op,
    reflectors: Reflectors,
    c: OnHost,
}

impl Ormtr {
    /// How many vectors Q is applied to.
    fn vectors(&self) -> usize {
        self.c.length(self.side.other())
    }
}

impl Driver for Ormtr {
    const DIMENSIONS: &[&str] = &["m", "n"];

    fn check(x: &Source) -> Checked<Self> {
        let side = side(x.side)?;
        let op = x.unitary_op()?;
        let c = x.matrix(Array::C, sizes([x.m, x.n])?.into(), x.ldc)?;
        Ok(Self {
            side,
            op,
            reflectors: Reflectors::check(x, c.length(side))?,
            c,
        })
    }

    fn operands(&self) -> impl IntoIterator<Item = Operand> {
        let Reflectors { a, tau } = self.reflectors;
        [read(a.strict()), read(tau), update(self.c)]
    }

    fn effort(&self) -> Effort {
        let count = self.reflectors.tau.rows();
        qr::apply_effort(count, count, self.vectors())
    }

    fn enough_work(&self) -> Option<usize> {
        Some(self.vectors())
    }

    fn run(&self, steps: &mut Steps) -> Result<Outputs> {
        let side = self.side;
        let (a, tau) = self.reflectors.load(steps)?;
        let c = steps.load(self.c, ValueCheck::Finite)?;
        let target = steps.target(update(self.c))?;
        self.reflectors.reorder(steps, &[side], c)?;
        steps.ormqr(side, self.op, a, tau, c.cut(side, 1..c.length(side)))?;
        self.reflectors.reorder(steps, &[side], c)?;
        steps.store(c, &target);
        Ok(vec![])
    }
}
