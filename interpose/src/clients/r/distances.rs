//! `dist` of a large matrix of finite numbers. Each distance is summed in R's order, but many are
//! summed at once.

use super::layer::R;
use super::object::{Frame, LIST, Object, Reals};
use crate::clients::policy::{is_large, reported, threshold};
use offblas_core::matrix::{MatMut, ranges};
use offblas_core::transfer::passes::Threads;
use std::ops::Range;
use std::slice;

/// With fewer differences in all, R's own loops take under a millisecond.
const LEAST_TERMS: usize = 1 << 19;
/// What they take for each, on the low side.
const R_TERM_SECONDS: f64 = 1.5e-9;
/// With fewer points, too few sums can advance at once.
const LEAST_POINTS: usize = 16;
/// The distances between so many points and so many others stay in the cache while their sums grow.
const TILE_POINTS: usize = 8;
const TILE_OTHERS: usize = 256;

/// R's numbers for its methods.
const EUCLIDEAN: i32 = 1;
const MAXIMUM: i32 = 2;
const MANHATTAN: i32 = 3;

pub fn dist<'f>(
    r: &R,
    frame: &'f Frame,
    [x, method, attributes, _]: [Object<'f>; 4],
) -> Option<Object<'f>> {
    if !x.is_numeric() || attributes.kind() != LIST {
        return None;
    }
    let (n, p) = x.sides()?;
    let method = method.as_integer();
    let pairs = n * n.saturating_sub(1) / 2;
    let suits = n >= threshold(LEAST_POINTS) && matches!(method, EUCLIDEAN | MAXIMUM | MANHATTAN);
    if !suits || !is_large(pairs.saturating_mul(p), LEAST_TERMS) {
        return None;
    }
    let points = x.reals(n, p);
    let threads = r.threads();
    if !threads.magnitude(points.view()).is_finite() {
        return None;
    }

    let (result, all) = frame.new_reals(pairs, 1);
    let keep_largest = |most: f64, gap: f64| most.max(gap.abs());
    reported("dist", (pairs * p) as f64 * R_TERM_SECONDS, || {
        match method {
            EUCLIDEAN => fill(points, all, threads, add_square, f64::sqrt),
            MAXIMUM => fill(points, all, threads, keep_largest, |most| most),
            _ => fill(points, all, threads, |sum, gap| sum + gap.abs(), |sum| sum),
        }
        Some(())
    });
    let names = attributes.names();
    for index in 0..names.length() {
        result.set_attribute(names.element(index).text(), attributes.element(index));
    }
    Some(result)
}

/// C compilers fuse the two operations where every processor can, so R's sum is rounded once there.
fn add_square(sum: f64, gap: f64) -> f64 {
    if cfg!(target_arch = "aarch64") {
        gap.mul_add(gap, sum)
    } else {
        sum + gap * gap
    }
}

/// Writes the distances between the rows of `points`: from the first to each later one, then from
/// the second, and so on.
fn fill(
    points: Reals,
    all: MatMut,
    threads: Threads,
    add: impl Fn(f64, f64) -> f64 + Sync,
    finish: impl Fn(f64) -> f64 + Sync,
) {
    let n = points.view().rows();
    let coordinates = points.view().cols();
    let all = all.raw();
    assert_eq!(all.rows(), n * (n - 1) / 2);
    let fill_tile = |group: Range<usize>, others: Range<usize>| {
        let mut tile = Vec::new();
        for point in group.filter(|point| point + 1 < others.end) {
            let later = others.start.max(point + 1)..others.end;
            let offset = point * (2 * n - point - 1) / 2 + later.start - point - 1;
            let start = all.address_of(offset, 0) as *mut f64;
            // SAFETY: the places lie in `all`, and those of each point go to one thread.
            let sums = unsafe {
                start.write_bytes(0, later.len());
                slice::from_raw_parts_mut(start, later.len())
            };
            tile.push((point, later, sums));
        }
        for values in (0..coordinates).map(|col| points.column(col)) {
            for (point, later, sums) in &mut tile {
                let own = values[*point];
                for (sum, other) in sums.iter_mut().zip(&values[later.clone()]) {
                    *sum = add(*sum, other - own);
                }
            }
        }
        for (_, _, sums) in tile {
            sums.iter_mut().for_each(|sum| *sum = finish(*sum));
        }
    };
    let bytes = all.bytes().saturating_mul(coordinates);
    threads.cover(n - 1, TILE_POINTS, bytes, |group| {
        for others in ranges(group.start + 1..n, TILE_OTHERS) {
            fill_tile(group.clone(), others);
        }
    });
}
