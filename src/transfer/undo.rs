//! Keeps what an updated operand held, so that a call that fails half-way can be taken back.

use super::arena::{HostPages, Source};
use super::copy;
use super::job::lock;
use crate::device::Result;
use crate::matrix::{Block, Host, Matrix};
use std::ops::Range;
use std::sync::{Arc, Mutex};

const STRIP_BYTES: usize = 512 << 10;

/// Mappings that no undo log is using. A log owns its own, because it may be needed after its device
/// has gone on to another call.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Range<usize>>>>);

impl Pool {
    fn take(&self, bytes: usize) -> Result<Range<usize>> {
        let bytes = bytes.next_multiple_of(STRIP_BYTES).max(STRIP_BYTES);
        let fitting = lock(&self.0).extract_if(.., |mapping| (bytes..=2 * bytes).contains(&mapping.len())).next();
        fitting.map(Ok).unwrap_or_else(|| {
            self.release_unused();
            HostPages.obtain_modestly(bytes).map(|start| start..start + bytes)
        })
    }

    pub fn release_unused(&self) {
        lock(&self.0).drain(..).for_each(|mapping| HostPages.release(mapping.start, mapping.len()));
    }
}

/// Saved by the thread that uploads it, by an idle one, or else just before the first write.
pub struct Undo {
    original: Matrix<Host>,
    saved: Matrix<Host>,
    width: usize,
    /// The rows that are saved of each strip of columns.
    strips: Vec<Mutex<Range<usize>>>,
    mapping: Range<usize>,
    pool: Pool,
}

impl Undo {
    /// # Safety
    /// `original` is writable.
    pub unsafe fn new(original: Matrix<Host>, pool: &Pool) -> Result<Self> {
        let mapping = pool.take(original.bytes())?;
        // SAFETY: the mapping has room, and is this log's until it is dropped.
        let saved = unsafe { original.packed_at(mapping.start) };
        let width = (STRIP_BYTES / (original.rows() * original.precision().bytes()).max(1)).max(1);
        let strips = (0..original.cols().div_ceil(width)).map(|_| Mutex::default()).collect();
        Ok(Self { original, saved, width, strips, mapping, pool: pool.clone() })
    }

    /// The columns that are saved together.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Rows of a strip, in the original and in the copy.
    fn part(&self, index: usize, rows: Range<usize>) -> (Matrix<Host>, Matrix<Host>) {
        let block = Block::new(rows, index * self.width..self.original.cols().min((index + 1) * self.width));
        (self.original.block(&block), self.saved.block(&block))
    }

    /// Returns once `block`, a view of the original, is saved.
    pub fn save(&self, block: Matrix<Host>) {
        if block.whole().is_empty() {
            return;
        }
        let offset = (block.address() - self.original.address()) / block.precision().bytes();
        let (top, first) = (offset % self.original.ld(), offset / self.original.ld());
        for index in first / self.width..(first + block.cols()).div_ceil(self.width) {
            let mut rows = lock(&self.strips[index]);
            let old = if rows.is_empty() { top..top } else { rows.clone() };
            let new = old.start.min(top)..old.end.max(top + block.rows());
            for missing in [new.start..old.start, old.end..new.end].into_iter().filter(|rows| !rows.is_empty()) {
                let (original, saved) = self.part(index, missing);
                // SAFETY: the lock guards the saved strip, and no row is written before it is saved.
                unsafe { copy::stored(original, saved) };
            }
            *rows = new;
        }
    }

    /// # Safety
    /// No other thread may still be using the operand.
    pub unsafe fn restore(&self) {
        for (index, rows) in self.strips.iter().enumerate() {
            let (original, saved) = self.part(index, lock(rows).clone());
            // SAFETY: the caller's promise.
            unsafe { copy::stored(saved, original) };
        }
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        lock(&self.pool.0).push(self.mapping.clone());
    }
}
