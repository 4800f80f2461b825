//! A positive definite matrix on the device, and its replacement by its Cholesky factor.

use super::steps::{INTEGER, OnGpu, OnHost, degenerate_unless, noise, to_lower, update};
use super::verify;
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Block, Op, Part, Side, ranges};
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen};
use std::ops::Range;

/// For a smaller matrix, the panels' extra kernels take longer than the copies that they hide.
const PANELS_FROM_BYTES: usize = 96 << 20;
const PANELS: usize = 4;
/// A whole number of cuBLAS's tiles.
const WIDTH_STEP: usize = 128;

pub struct Definite {
    pub lower: OnGpu,
    /// As it was. Reading the caller's would take a page walk for each element.
    diagonal: OnGpu,
    /// Each panel's `info`, if it was factored in panels.
    infos: Option<OnGpu>,
    /// What the factor is checked against.
    x: OnGpu,
    ax: OnGpu,
}

impl Definite {
    /// Loads and factors `a`, and queues the factor for the caller's own triangle.
    pub fn factor(pipeline: &mut Pipeline, a: OnHost) -> Result<Self> {
        let panels = if a.bytes() >= PANELS_FROM_BYTES { PANELS } else { 1 };
        let width = a.rows().div_ceil(panels).next_multiple_of(WIDTH_STEP);
        let width = pipeline.limits().panel.map_or(width, |most| most.min(width));
        if width < a.rows() {
            return Self::factor_in_panels(pipeline, a, width);
        }
        let (lower, target) = (pipeline.load_hermitian(a)?, pipeline.target(update(a))?);
        let diagonal = pipeline.copy_of(Op::Transpose, lower.diagonal())?;
        let (x, ax) = pipeline.probe_hermitian(lower)?;
        pipeline.factor(Factor::Potrf { a: lower });
        let stored = pipeline.under(to_lower(a), lower)?;
        pipeline.store(stored, &target);
        Ok(Self { lower, diagonal, infos: None, x, ax })
    }

    /// A panel needs only those before it, so it is factored while later ones go up and earlier ones come back.
    fn factor_in_panels(pipeline: &mut Pipeline, a: OnHost, width: usize) -> Result<Self> {
        let (n, op) = (a.rows(), to_lower(a));
        // The check needs A, and multiplying each panel before it is factored would hold up the next kernels. So A is
        // kept as an upper triangle in the same array, one panel to the right, where the factor does not reach.
        let array = pipeline.scratch(a.precision(), n, n + width)?;
        let (lower, kept) = (array.columns(0..n), array.columns(width..n + width));
        let stored = if op == Op::Plain { lower } else { pipeline.like(Op::Plain, a)? };
        let infos = pipeline.scratch(INTEGER, n.div_ceil(width), 1)?;
        let target = pipeline.target(update(a))?;
        pipeline.zero(infos);
        for (index, cols) in ranges(0..n, width).enumerate() {
            let block = Block::under(op, cols.start..n, cols.clone());
            let (host, as_stored) = (a.block(&block), stored.block(&block));
            let panel = lower.block(&Block::new(cols.start..n, cols.clone()));
            pipeline.send_hermitian(host, as_stored)?;
            if op != Op::Plain {
                pipeline.copy(op, as_stored, panel);
            }
            pipeline.copy(Op::Adjoint, panel, kept.block(&Block::new(cols.clone(), cols.start..n)));
            factor_panel(pipeline, lower, cols, infos.cut(Side::Left, index..index + 1));
            if op != Op::Plain {
                pipeline.copy(op, panel, as_stored);
            }
            pipeline.receive(as_stored, host, &target, Screen::Finite);
        }
        let diagonal = pipeline.copy_of(Op::Transpose, kept.diagonal())?;
        let (x, ax) = pipeline.probe_hermitian(kept.with_part(Part::Upper))?;
        Ok(Self { lower: lower.with_part(Part::Lower), diagonal, infos: Some(infos), x, ax })
    }

    /// Checks that A = L Lᴴ, while the downloads that are queued run. It declines a matrix that is definite only to
    /// rounding error, or not at all, for which cuSOLVER has been known to report no failure.
    pub fn verify(&self, pipeline: &mut Pipeline) -> Result<()> {
        let (lower, n) = (self.lower, self.lower.rows());
        let half = pipeline.like(Op::Plain, self.x)?;
        pipeline.launch(Kernel::multiply(Op::Adjoint, false, lower, self.x, half));
        pipeline.launch(Kernel::multiply(Op::Plain, false, lower, half, self.x));
        let pivots = pipeline.copy_of(Op::Transpose, lower.diagonal())?;
        let [found, ax, pivots, before] = [self.x, self.ax, pivots, self.diagonal].map(|gpu| pipeline.fetch_later(gpu));
        let (found, ax, pivots, before) = (found?, ax?, pivots?, before?);
        match self.infos {
            Some(infos) => degenerate_unless(pipeline.fetch_integers(infos)?.iter().all(|&info| info == 0))?,
            None => pipeline.flush()?,
        }
        let (floor, mut pairs) = (noise(lower.precision(), n), pivots.values().zip(before.values()));
        degenerate_unless(pairs.all(|(pivot, before)| before.re > 0.0 && pivot.re * pivot.re > floor * before.re))?;
        verify::agrees(found, |row, col| ax.get(row, col), n, verify::largest(before.values().map(|value| value.re)))
    }
}

/// Turns `cols` of `lower` into the factor's. The columns before them already are.
fn factor_panel(pipeline: &mut Pipeline, lower: OnGpu, cols: Range<usize>, info: OnGpu) {
    let (level, below) = (lower.cut(Side::Left, cols.clone()), lower.cut(Side::Left, cols.end..lower.rows()));
    let (square, rest) = (level.columns(cols.clone()).with_part(Part::Lower), below.columns(cols.clone()));
    let (one, minus_one, before) = (Scalar::ONE, Scalar::real(-1.0), 0..cols.start);
    if !before.is_empty() {
        let a = level.columns(before.clone());
        pipeline.launch(Kernel::Gram { alpha: minus_one, op: Op::Plain, a, beta: one, c: square });
    }
    pipeline.factor(Factor::QueuedPotrf { a: square, info });
    if rest.rows() == 0 {
        return;
    }
    if !before.is_empty() {
        let (a, b) = (below.columns(before.clone()), level.columns(before));
        let (op_a, op_b) = (Op::Plain, Op::Adjoint);
        pipeline.launch(Kernel::Gemm { alpha: minus_one, op_a, a, op_b, b, beta: one, c: rest });
    }
    pipeline.launch(Kernel::Trsm { side: Side::Right, alpha: one, op: Op::Adjoint, unit: false, a: square, b: rest });
}
