//! The Cholesky factorization A = L Lᴴ in panels of columns, looking left. Each panel is loaded,
//! brought up to date with the factor's columns before it, factored, and sent back. It needs no
//! later panel, so those may still be on their way to the device, or have no room there.
//!
//! A panel runs from the diagonal down. Of an upper triangle, it is the adjoint of some rows.

use crate::device::{Factor, IntVector, Kernel, Result};
use crate::fp64::Blocking;
use crate::matrix::scalar::Scalar;
use crate::matrix::{Block, Op, Part, Side, ranges};
use crate::routines::steps::{OnGpu, OnHost, Steps, to_lower};
use crate::transfer::{Target, ValueCheck};
use std::ops::Range;

/// Device memory for one panel.
pub struct Place {
    pub panel: OnGpu,
    /// For the panel as the caller stores it. It is `panel` itself for a lower triangle.
    pub as_stored: OnGpu,
}

/// Where the panels lie on the device, and what is kept of them to check the factor.
pub trait Storage {
    /// Memory that no queued step uses, for the panel of `cols`.
    fn place(&mut self, steps: &mut Steps, cols: Range<usize>) -> Result<Place>;

    /// Sees a panel while it still holds A.
    fn loaded(&mut self, steps: &mut Steps, cols: Range<usize>, panel: OnGpu);

    /// Calls `visit` with `op` and `x` for each of some blocks `op(x)`. Side by side, they are the
    /// columns of L before `first`, from row `first` down.
    fn earlier(
        &mut self,
        steps: &mut Steps,
        first: usize,
        visit: impl Fn(&mut Steps, Op, OnGpu),
    ) -> Result<()>;

    /// Sees a panel once it holds L, unless one of its `infos` is not zero.
    fn factored(&mut self, _steps: &mut Steps, _panel: OnGpu, _infos: IntVector) -> Result<()> {
        Ok(())
    }
}

/// Factors the triangle that `a` stores, and queues the factor for any `target`. Returns the
/// `info` of each of cuSOLVER's factorizations.
pub fn factor(
    steps: &mut Steps,
    a: OnHost,
    width: usize,
    storage: &mut impl Storage,
    target: Option<&Target>,
) -> Result<IntVector> {
    let n = a.rows();
    let op = to_lower(a);
    let leaf = steps
        .emulation()
        .map_or(width, |blocking| blocking.diagonal);
    let leaves = width.div_ceil(leaf);
    let infos = steps.scratch_integers(n.div_ceil(width) * leaves)?;
    let reals = steps.real_diagonal(a)?;
    steps.zero(infos.column());
    for (index, cols) in ranges(0..n, width).enumerate() {
        let host = a.block(&Block::under(op, cols.start..n, cols.clone()));
        let reals = reals.map(|reals| reals.cut(Side::Left, cols.clone()));
        let own_infos = infos.cut(index * leaves..(index + 1) * leaves);

        let Place { panel, as_stored } = storage.place(steps, cols.clone())?;
        steps.send_hermitian(host, reals, as_stored)?;
        if op != Op::Plain {
            steps.copy(op, as_stored, panel);
        }
        storage.loaded(steps, cols.clone(), panel);

        if cols.start > 0 {
            storage.earlier(steps, cols.start, |steps, op, x| {
                update(steps, op, x, panel)
            })?;
        }
        factor_panel(steps, panel, leaf, own_infos);
        storage.factored(steps, panel, own_infos)?;

        if let Some(target) = target {
            if op != Op::Plain {
                steps.copy(op, panel, as_stored);
            }
            steps.receive(as_stored, host, target, ValueCheck::Finite);
        }
    }
    Ok(infos)
}

/// Factors a matrix on the device that is known to be definite, so no `info` is looked at.
pub fn factor_on_device(steps: &mut Steps, lower: OnGpu) -> Result<()> {
    let order = lower.rows();
    let leaf = steps
        .emulation()
        .map_or(order, |blocking| blocking.diagonal);
    let infos = steps.scratch_integers(order.div_ceil(leaf))?;
    factor_panel(steps, lower.with_part(Part::Full), leaf, infos);
    Ok(())
}

/// A panel's triangle on the diagonal, and the rectangle below that.
pub fn split(panel: OnGpu) -> (OnGpu, OnGpu) {
    let width = panel.cols();
    let triangle = panel.corner(width, width).with_part(Part::Lower);
    let below = panel.cut(Side::Left, width..panel.rows());
    (triangle, below)
}

/// Takes from `panel` what `op(x)`, some earlier columns of L, adds to L Lᴴ there.
fn update(steps: &mut Steps, op: Op, x: OnGpu, panel: OnGpu) {
    let (triangle, below) = split(panel);
    let (side, adjoint) = match op {
        Op::Plain => (Side::Left, Op::Adjoint),
        _ => (Side::Right, Op::Plain),
    };
    let level = x.cut(side, 0..panel.cols());
    steps.launch(Kernel::Gram {
        alpha: -Scalar::ONE,
        op,
        a: level,
        beta: Scalar::ONE,
        c: triangle,
    });
    if below.rows() > 0 {
        steps.launch(Kernel::Gemm {
            alpha: -Scalar::ONE,
            op_a: op,
            a: x.cut(side, panel.cols()..panel.rows()),
            op_b: adjoint,
            b: level,
            beta: Scalar::ONE,
            c: below,
        });
    }
}

/// Turns a panel that is up to date into columns of L. One that is wider than `leaf` goes by
/// halves.
fn factor_panel(steps: &mut Steps, panel: OnGpu, leaf: usize, infos: IntVector) {
    if panel.cols() > leaf {
        let middle = Blocking::middle(panel.cols(), leaf);
        let rows = panel.cut(Side::Left, middle..panel.rows());
        let right = rows.columns(middle..panel.cols());
        factor_panel(steps, panel.columns(0..middle), leaf, infos);
        update(steps, Op::Plain, rows.columns(0..middle), right);
        return factor_panel(steps, right, leaf, infos.cut(middle / leaf..infos.length()));
    }
    let (triangle, below) = split(panel);
    steps.factor(Factor::Potrf {
        a: triangle,
        info: infos.cut(0..1),
    });
    if below.rows() > 0 {
        steps.launch(Kernel::Trsm {
            side: Side::Right,
            alpha: Scalar::ONE,
            op: Op::Adjoint,
            unit: false,
            a: triangle,
            b: below,
        });
    }
}
