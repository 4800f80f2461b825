//! One matrix whose memory is watched for changes.

use super::tracker::Tracker;
use crate::address_space::page_bytes;
use crate::matrix::{Block, Matrix, Part, Raw};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicI16, AtomicUsize, Ordering::Relaxed};

const NO_COPY: i16 = i16::MIN;

pub struct Watch {
    /// Column-major.
    pub matrix: Matrix<Raw>,
    /// The whole pages within it.
    pub(super) pages: Range<usize>,
    /// What lies before and after those. Their pages hold other data too, so these bytes are compared.
    edges: [(usize, Vec<u8>); 2],
    /// That of the largest magnitude in the device's copy.
    exponent: AtomicI16,
    /// How often the device has been asked to make a copy.
    pub(super) requests: AtomicUsize,
}

/// An operand that is unchanged since its `watch` began.
#[derive(Clone)]
pub struct Reused {
    pub operand: Matrix<Raw>,
    pub watch: Arc<Watch>,
    /// It is the whole watched matrix, and the device should keep a copy.
    pub is_to_be_kept: bool,
}

pub(super) fn common(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The whole pages within a matrix.
pub(super) fn inner_pages(matrix: Matrix<Raw>) -> Range<usize> {
    let extent = matrix.extent();
    let start = extent.start.next_multiple_of(page_bytes()).min(extent.end);
    start..(extent.end / page_bytes() * page_bytes()).max(start)
}

/// # Safety
/// The addresses can be read.
unsafe fn bytes_at(addresses: Range<usize>) -> Vec<u8> {
    let mut bytes = vec![0; addresses.len()];
    // SAFETY: no slice is made of them, since another thread may be writing the padding between two columns.
    unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(addresses.start as *const u8, bytes.len()) };
    bytes
}

impl Watch {
    /// # Safety
    /// The matrix can be read.
    pub(super) unsafe fn new(matrix: Matrix<Raw>) -> Self {
        let (extent, pages) = (matrix.extent(), inner_pages(matrix));
        // SAFETY: each lies on a page that holds a corner of the matrix.
        let edges =
            [extent.start..pages.start, pages.end..extent.end].map(|edge| (edge.start, unsafe { bytes_at(edge) }));
        Self { matrix, pages, edges, exponent: NO_COPY.into(), requests: 0.into() }
    }

    /// Looks only at the memory of `operand`, since the rest may be gone.
    ///
    /// # Safety
    /// `operand` can be read.
    pub(super) unsafe fn is_unchanged(&self, operand: Matrix<Raw>, tracker: &Tracker) -> bool {
        let (extent, page) = (operand.extent(), page_bytes());
        let pages = common(&self.pages, &(extent.start / page * page..extent.end.next_multiple_of(page)));
        let edge_is_same = |(start, before): &(usize, Vec<u8>)| {
            let part = common(&(*start..start + before.len()), &extent);
            // SAFETY: it lies on a page that holds a corner of the operand.
            part.is_empty() || before[part.start - start..part.end - start] == unsafe { bytes_at(part) }
        };
        let is_clean = || match operand.is_contiguous() && operand.part() == Part::Full {
            // SAFETY: each page holds some of the operand's elements.
            true => unsafe { tracker.is_clean_by_short_scan(&pages) },
            false => tracker.is_clean(&pages),
        };
        self.edges.iter().all(edge_is_same) && (pages.is_empty() || is_clean())
    }

    /// Every magnitude in the device's copy is below twice this power of two. `None` if there is no copy.
    pub fn exponent(&self) -> Option<i16> {
        Some(self.exponent.load(Relaxed)).filter(|&exponent| exponent != NO_COPY)
    }

    /// To be told when the device has made or dropped its copy.
    pub fn note_copy(&self, exponent: Option<i16>) {
        self.exponent.store(exponent.unwrap_or(NO_COPY), Relaxed);
    }

    /// To be told when the device sees that it is to keep a copy, whether or not it can.
    pub fn note_request(&self) {
        self.requests.fetch_add(1, Relaxed);
    }
}

impl Matrix<Raw> {
    /// The block of this column-major matrix that `part` is, if it holds all that `part` stores.
    pub fn block_of(&self, part: Self) -> Option<Block> {
        let bytes = part.address().checked_sub(self.address())?;
        let (size, is_alike) =
            (self.precision().bytes(), part.precision() == self.precision() && part.is_column_major());
        (is_alike && bytes % size == 0 && (part.cols() == 1 || part.ld() == self.ld())).then_some(())?;
        let (row, col) =
            if self.cols() == 1 { (bytes / size, 0) } else { (bytes / size % self.ld(), bytes / size / self.ld()) };
        (row + part.rows() <= self.rows() && col + part.cols() <= self.cols()).then_some(())?;
        let block = Block::new(row..row + part.rows(), col..col + part.cols());
        let own = self.block(&block);
        let holds = |col| {
            part.stored_rows(col).is_empty()
                || common(&own.stored_rows(col), &part.stored_rows(col)) == part.stored_rows(col)
        };
        (self.part() == Part::Full || own == part || (0..part.cols()).all(holds)).then_some(block)
    }
}
