//! Copies between host views, as fast as one core can.
//!
//! A core's rate is set by how many cache misses it has in flight, and its own prefetcher gives up
//! at each page and column. So a view is copied in short runs, each fetching a later one.

use crate::matrix::{Host, Matrix, Part};

const RUN_BYTES: usize = 4096;
const RUNS_AHEAD: usize = 2;
const LINE: usize = 64;
/// About the one ratio at which cached stores have been measured to win.
const CACHE_TO_SLOTS: usize = 8;

/// Where a copy leaves what it writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    /// In memory, which saves reading each line first.
    Streaming,
    Cached,
}

impl Stores {
    /// For slots of so many `bytes` in all that a device reads. A Xeon's devices read from its shared cache, so if
    /// that holds the slots while the operands pass through, staging them costs no memory traffic.
    pub fn for_upload(bytes: usize) -> Self {
        if shared_cache_bytes() >= CACHE_TO_SLOTS * bytes { Self::Cached } else { Self::Streaming }
    }
}

/// The cache that every core and device has in common. AMD's is divided among groups of cores.
fn shared_cache_bytes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu" {
        // SAFETY: sysconf has no preconditions.
        return unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }.max(0) as usize;
    }
    0
}

#[derive(Clone, Copy)]
struct Run {
    from: usize,
    to: usize,
    bytes: usize,
}

impl Run {
    /// Cuts at line boundaries of the destination.
    fn cut(mut self) -> impl Iterator<Item = Self> + Clone {
        std::iter::from_fn(move || {
            let bytes = if self.bytes < RUN_BYTES * 3 / 2 { self.bytes } else { RUN_BYTES - self.to % LINE };
            let first = Self { bytes, ..self };
            self = Self { from: self.from + bytes, to: self.to + bytes, bytes: self.bytes - bytes };
            (bytes > 0).then_some(first)
        })
    }

    unsafe fn copy(self, bytes: std::ops::Range<usize>) {
        let (from, to) = ((self.from + bytes.start) as *const u8, (self.to + bytes.start) as *mut u8);
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(from, bytes.len()) }
    }
}

/// Copies the part that `from` stores.
///
/// # Safety
/// `to` has the same shape, is writable, does not overlap `from`, and is this thread's alone.
pub unsafe fn stored(from: Matrix<Host>, to: Matrix<Host>, stores: Stores) {
    let contiguous = from.part() == Part::Full && from.ld() == from.rows() && to.ld() == to.rows();
    let column = move |col| {
        let rows = from.stored_rows(col);
        let bytes = if contiguous { from.bytes() } else { rows.len() * from.precision().bytes() };
        Run { from: from.address_of(rows.start, col), to: to.address_of(rows.start, col), bytes }
    };
    let runs = (0..if contiguous { 1 } else { from.cols() }).map(column).flat_map(Run::cut);
    let mut ahead = runs.clone().skip(RUNS_AHEAD);
    // SAFETY: each run lies in both views.
    unsafe { copy_runs(runs.map(|run| (run, ahead.next().unwrap_or(run))), stores) }
}

/// Each run comes with the one to fetch meanwhile.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_runs(runs: impl Iterator<Item = (Run, Run)>, stores: Stores) {
    use std::arch::x86_64::*;

    #[inline(always)]
    unsafe fn by_lines(run: Run, ahead: Run, copy_line: impl Fn(usize, usize)) {
        let head = (run.to.next_multiple_of(LINE) - run.to).min(run.bytes);
        let tail = run.bytes - (run.bytes - head) % LINE;
        // SAFETY: the three parts make up the run. A prefetch never faults.
        unsafe {
            // The loop's prefetches can miss both ends, and a line that is written in part has to be read.
            _mm_prefetch::<_MM_HINT_T1>(ahead.from as _);
            _mm_prefetch::<_MM_HINT_T1>((ahead.from + ahead.bytes - 1) as _);
            for edge in [ahead.to, ahead.to + ahead.bytes].into_iter().filter(|edge| edge % LINE != 0) {
                _mm_prefetch::<_MM_HINT_T1>(edge as _);
            }
            run.copy(0..head);
            for at in (head..tail).step_by(LINE) {
                _mm_prefetch::<_MM_HINT_T1>((ahead.from + at) as _);
                copy_line(run.from + at, run.to + at);
            }
            run.copy(tail..run.bytes);
        }
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn wide(run: Run, ahead: Run) {
        // SAFETY: each line lies in the run and is aligned in the destination.
        unsafe { by_lines(run, ahead, |from, to| _mm512_stream_si512(to as _, _mm512_loadu_si512(from as _))) }
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn cached(run: Run, ahead: Run) {
        // SAFETY: as above.
        unsafe {
            by_lines(run, ahead, |from, to| {
                _mm_prefetch::<_MM_HINT_T1>((ahead.to + (to - run.to)) as _);
                _mm512_store_si512(to as _, _mm512_loadu_si512(from as _));
            })
        }
    }

    unsafe fn narrow(run: Run, ahead: Run) {
        // SAFETY: as above.
        unsafe {
            by_lines(run, ahead, |from, to| {
                for at in [0, 16, 32, 48] {
                    _mm_stream_si128((to + at) as _, _mm_loadu_si128((from + at) as _));
                }
            })
        }
    }

    let copy = match stores {
        _ if !is_x86_feature_detected!("avx512f") => narrow,
        Stores::Streaming => wide,
        Stores::Cached => cached,
    };
    // SAFETY: the caller's promise. The fence puts the streaming stores before the news that they are done.
    unsafe {
        runs.for_each(|(run, ahead)| copy(run, ahead));
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_runs(runs: impl Iterator<Item = (Run, Run)>, _: Stores) {
    // SAFETY: the caller's promise.
    runs.for_each(|(run, _)| unsafe { run.copy(0..run.bytes) });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scalar::Precision;

    #[test]
    fn either_kind_of_store_copies_the_stored_part_alone() {
        let mut rng = fastrand::Rng::with_seed(1);
        for stores in [Stores::Streaming, Stores::Cached].repeat(100) {
            let (rows, cols, skip) = (rng.usize(1..3000), rng.usize(1..6), rng.usize(0..16));
            let (ld, part) = (rows + rng.usize(0..2), rng.choice([Part::Full, Part::Upper, Part::Lower]).unwrap());
            let source: Vec<u32> = (1..=(ld * cols) as u32).collect();
            let (mut found, mut expected) = (vec![0u32; skip + ld * cols + 16], vec![0u32; skip + ld * cols + 16]);
            // SAFETY: each vector holds its view.
            let [from, to] = [source.as_ptr() as usize, found[skip..].as_mut_ptr() as usize]
                .map(|address| unsafe { Matrix::new(address, Precision::Single, rows, cols, ld) }.with_part(part));
            // SAFETY: the two are apart, and of one shape.
            unsafe { stored(from, to, stores) };
            for at in (0..cols).flat_map(|col| from.stored_rows(col).map(move |row| col * ld + row)) {
                expected[skip + at] = source[at];
            }
            assert!(found == expected, "{rows} x {cols}, {part:?}");
        }
    }
}
