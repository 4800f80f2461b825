//! `cov`, `var` and Pearson's `cor` of a large matrix with no missing value, by centring and a product.

use super::R;
use super::api::{INTEGER, LOGICAL, REAL, Sexp, column};
use crate::layers::is_worthwhile;
use crate::layers::passes::Threads;
use crate::matrix::{MatMut, MatRef, Op, Raw, Shape, ranges};
use crate::scalar::Precision;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;
use std::sync::OnceLock;

/// With fewer products in all, or fewer for each row, R's own loops take no longer than the passes here.
const LEAST_TERMS: usize = 1 << 20;
const LEAST_PAIRS: usize = 64;
/// The rows are centred in blocks of this many elements, or as many as the result has.
const BLOCK_ELEMENTS: usize = 32 << 20;
/// R sums in extended precision, where squares of a wider range than this neither overflow nor vanish.
const SPREADS: std::ops::Range<f64> = 1e-138..1e138;
/// R's number for `use = "pairwise.complete.obs"`, and for the last of its choices.
const PAIRWISE: i32 = 3;
const LAST_USE: i32 = 5;

unsafe extern "C" {
    fn dgettext(domain: *const c_char, message: *const c_char) -> *const c_char;
}

/// # Safety
/// This is R's thread, and the arguments are protected.
#[allow(unsafe_op_in_unsafe_fn)]
pub unsafe fn covariance(r: &R, [x, given, na_use, kendall]: [Sexp; 4], is_cor: bool) -> Option<Sexp> {
    let (api, is_symmetric) = (&r.api, given == r.api.nil);
    let y = if is_symmetric { x } else { given };
    let sides =
        |x| api.sides(x).ok()?.filter(|_| matches!((api.type_of)(x), LOGICAL | INTEGER | REAL) && !(api.is_factor)(x));
    let ((n, p), (rows_y, q), na_use) = (sides(x)?, sides(y)?, (api.as_integer)(na_use));
    let terms = if p * q < LEAST_PAIRS { 0 } else { n.saturating_mul(p * q) };
    let suits = n == rows_y && n > 1 && p * q > 0 && (1..=LAST_USE).contains(&na_use) && (api.as_integer)(kendall) == 0;
    (suits && is_worthwhile(terms, LEAST_TERMS)).then_some(())?;

    let reals_x = (api.protect)((api.coerce)(x, REAL));
    let reals_y = (api.protect)(if is_symmetric { reals_x } else { (api.coerce)(y, REAL) });
    let (a, b) = (api.matrix(reals_x, (n, p)).borrow(), api.matrix(reals_y, (n, q)).borrow());
    let result = (api.protect)((api.new_matrix)(REAL, p as _, q as _));
    let c = api.matrix(result, (p, q));
    let compute = AssertUnwindSafe(|| {
        let samples = [Some(a), (!is_symmetric).then_some(b)].map(|it| it.map(|it| Sample::of(it, r.threads())));
        let [Some(Some(a)), b] = samples else { return None };
        let b = b.map_or(Some(None), |b| b.map(Some))?;
        let has_constant = [Some(&a), b.as_ref()].into_iter().flatten().any(Sample::has_constant);
        // R treats the diagonal differently for pairs.
        (!(is_cor && has_constant && na_use == PAIRWISE)).then_some(())?;
        sum_products(r, &a, b.as_ref(), c.borrow_mut())?;
        scale(r, is_cor, &a, b.as_ref(), c.borrow_mut());
        Some(is_cor && has_constant)
    });
    let warns = catch_unwind(compute).ok().flatten();
    api.copy_dimnames(result, [(x, 1), (y, 1)], false);
    if warns == Some(true) {
        (api.warning)(c"%s".as_ptr(), dgettext(c"stats".as_ptr(), c"the standard deviation is zero".as_ptr()));
    }
    (api.unprotect)(3);
    warns.map(|_| result)
}

/// Runs `step` on each column of a column-major matrix of doubles.
fn for_each_column(threads: Threads, matrix: MatMut, step: impl Fn(usize, &mut [f64]) + Sync) {
    let matrix = matrix.raw();
    threads.cover(matrix.cols(), columns_at_once(matrix.rows()), matrix.bytes(), |cols| {
        for col in cols {
            // SAFETY: the view has its memory to itself, and each column goes to one thread.
            step(col, unsafe { slice::from_raw_parts_mut(matrix.address_of(0, col) as _, matrix.rows()) });
        }
    });
}

fn columns_at_once(rows: usize) -> usize {
    (1_usize << 16).div_ceil(rows)
}

/// Pairwise, so that its error hardly grows with the length.
fn sum(values: &[f64], term: impl Fn(f64) -> f64 + Copy) -> f64 {
    if values.len() > 256 {
        let (first, second) = values.split_at(values.len() / 2);
        return sum(first, term) + sum(second, term);
    }
    let ((chunks, rest), mut lanes) = (values.as_chunks::<8>(), [0.0; 8]);
    chunks.iter().for_each(|chunk| lanes.iter_mut().zip(chunk).for_each(|(lane, &value)| *lane += term(value)));
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}

/// Observations in rows, with each column's mean and its sum of squares about that.
struct Sample<'a> {
    values: MatRef<'a>,
    moments: Vec<(f64, f64)>,
}

impl<'a> Sample<'a> {
    /// `None` if a value is missing or infinite, or a column is on an extreme scale.
    fn of(values: MatRef<'a>, threads: Threads) -> Option<Self> {
        let (n, found) = (values.rows() as f64, Vec::from_iter((0..values.cols()).map(|_| OnceLock::new())));
        threads.cover(values.cols(), columns_at_once(values.rows()), values.bytes(), |cols| {
            for (col, all) in cols.map(|col| (col, column(values, col))) {
                // As in R, a second pass corrects the mean. That keeps a large one from costing any digits.
                let rough = sum(all, |value| value) / n;
                let mean = rough + sum(all, |value| value - rough) / n;
                let squares = sum(all, |value| (value - mean) * (value - mean));
                if SPREADS.contains(&squares.sqrt()) || (mean.is_finite() && all.iter().all(|&value| value == mean)) {
                    let _ = found[col].set((mean, squares));
                }
            }
        });
        Some(Self { values, moments: found.into_iter().map(OnceLock::into_inner).collect::<Option<_>>()? })
    }

    fn has_constant(&self) -> bool {
        self.moments.iter().any(|&(_, squares)| squares == 0.0)
    }

    /// Centres some `rows` into `room`.
    fn centred<'b>(
        &self,
        rows: std::ops::Range<usize>,
        room: &'b mut Vec<f64>,
        threads: Threads,
    ) -> Option<MatRef<'b>> {
        let shape = Shape::new(Precision::Double, rows.len(), self.values.cols(), rows.len());
        room.try_reserve_exact(shape.rows() * shape.cols()).ok()?;
        let (from, to) = (self.values, shape.at(Raw(room.as_mut_ptr().cast())));
        threads.cover(to.cols(), columns_at_once(to.rows()), to.bytes(), |cols| {
            for (col, start, mean) in cols.map(|col| (col, to.address_of(0, col) as *mut f64, self.moments[col].0)) {
                // SAFETY: the room has a place for each, and each column goes to one thread.
                let store = |(row, value): (usize, &f64)| unsafe { start.add(row).write(value - mean) };
                column(from, col)[rows.clone()].iter().enumerate().for_each(store);
            }
        });
        // SAFETY: all of it was just written, and the room is borrowed for as long.
        Some(unsafe { to.borrow() })
    }
}

/// Without `b`, only the upper triangle is written.
fn sum_products(r: &R, a: &Sample, b: Option<&Sample>, mut c: MatMut) -> Option<()> {
    let (whole, width) = (c.raw().whole(), a.values.cols() + b.map_or(0, |b| b.values.cols()));
    let (height, mut rooms) = (BLOCK_ELEMENTS.max(c.raw().rows() * c.raw().cols()).div_ceil(width), [vec![], vec![]]);
    ranges(0..a.values.rows(), height).try_for_each(|rows| {
        let [room_a, room_b] = &mut rooms;
        let b = b.map_or(Some(None), |b| b.centred(rows.clone(), room_b, r.threads()).map(|b| Some((Op::Plain, b))))?;
        r.blas.multiply(
            (Op::Transpose, a.centred(rows.clone(), room_a, r.threads())?),
            b,
            rows.start > 0,
            c.block(&whole),
        )
    })
}

/// Turns the sums of products into the whole result.
fn scale(r: &R, is_cor: bool, a: &Sample, b: Option<&Sample>, mut c: MatMut) {
    let (whole, degrees, na) = (c.raw().whole(), (a.values.rows() - 1) as f64, r.api.na);
    let roots = |sample: &Sample| Vec::from_iter(sample.moments.iter().map(|&(_, squares)| squares.sqrt()));
    // The diagonal has the same rounding errors as the rest, so equal columns come closest to 1 by it.
    let diagonal = || Vec::from_iter(c.as_ref().diagonal().values().map(|squares| squares.re.sqrt()));
    let (by_row, by_col) = b.map_or_else(|| (diagonal(), diagonal()), |b| (roots(a), roots(b)));
    for_each_column(r.threads(), c.block(&whole), |col, sums| {
        let stored = if b.is_some() { sums } else { &mut sums[..=col] };
        for (sum, root) in stored.iter_mut().zip(&by_row) {
            *sum = match root * by_col[col] {
                _ if !is_cor => *sum / degrees,
                0.0 => na,
                product => (*sum / product).clamp(-1.0, 1.0),
            };
        }
        if is_cor && b.is_none() {
            stored[col] = 1.0;
        }
    });
    b.is_none().then(|| r.threads().mirror(c));
}
