//! A positive definite matrix on the device, and its replacement by its Cholesky factor.

use super::steps::{INTEGER, OnGpu, OnHost, degenerate_unless, noise, to_lower, update};
use crate::device::{Factor, Kernel, Result};
use crate::matrix::{Block, Op, Part, Side, ranges};
use crate::scalar::Scalar;
use crate::transfer::{Pipeline, Screen, Target};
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
    target: Target,
}

impl Definite {
    pub fn load(pipeline: &mut Pipeline, a: OnHost) -> Result<Self> {
        let lower = pipeline.load_hermitian(a)?;
        let diagonal = pipeline.copy_of(Op::Transpose, lower.diagonal())?;
        Ok(Self { lower, diagonal, infos: None, target: pipeline.target(update(a))? })
    }

    /// Queues the factor for the caller's own triangle.
    pub fn store(&self, pipeline: &mut Pipeline) -> Result<()> {
        let stored = pipeline.under(to_lower(self.target.host), self.lower)?;
        pipeline.store(stored, &self.target);
        Ok(())
    }

    /// Loads, factors and stores `a`.
    pub fn factor(pipeline: &mut Pipeline, a: OnHost) -> Result<Self> {
        let panels = if a.bytes() >= PANELS_FROM_BYTES { PANELS } else { 1 };
        let width = a.rows().div_ceil(panels).next_multiple_of(WIDTH_STEP);
        let width = pipeline.limits().panel.map_or(width, |most| most.min(width));
        if width < a.rows() {
            return Self::factor_in_panels(pipeline, a, width);
        }
        let whole = Self::load(pipeline, a)?;
        pipeline.factor(Factor::Potrf { a: whole.lower });
        whole.store(pipeline).map(|()| whole)
    }

    /// A panel needs only those before it, so it is factored while later ones go up and earlier ones come back.
    fn factor_in_panels(pipeline: &mut Pipeline, a: OnHost, width: usize) -> Result<Self> {
        let (n, op) = (a.rows(), to_lower(a));
        let stored = pipeline.like(Op::Plain, a)?;
        let lower = if op == Op::Plain { stored } else { pipeline.like(op, a)? };
        let diagonal = pipeline.scratch(a.precision(), n, 1)?;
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
            pipeline.copy(Op::Transpose, panel.diagonal(), diagonal.cut(Side::Left, cols.clone()));
            factor_panel(pipeline, lower, cols, infos.cut(Side::Left, index..index + 1));
            if op != Op::Plain {
                pipeline.copy(op, panel, as_stored);
            }
            pipeline.receive(as_stored, host, &target, Screen::Finite);
        }
        Ok(Self { lower: lower.with_part(Part::Lower), diagonal, infos: Some(infos), target })
    }

    /// Declines a matrix that is definite only to rounding error, or not at all: cuSOLVER has been known to
    /// report no failure.
    pub fn vet(&self, pipeline: &mut Pipeline) -> Result<()> {
        if let Some(infos) = self.infos {
            degenerate_unless(pipeline.fetch_integers(infos)?.iter().all(|&info| info == 0))?;
        }
        let (pivots, before) = (pipeline.fetch_diagonal(self.lower)?, pipeline.fetch(self.diagonal)?);
        let (floor, mut pairs) = (noise(before.precision(), before.rows()), pivots.iter().zip(before.values()));
        degenerate_unless(pairs.all(|(pivot, before)| before.re > 0.0 && pivot * pivot > floor * before.re))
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
