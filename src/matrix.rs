//! Column-major views. A view is only an address and a shape: no Rust slice is ever made over a
//! caller's matrix, because LAPACK passes interleaved blocks of one array.

use crate::scalar::Precision;
use std::marker::PhantomData;
use std::ops::Range;

/// Marks a view of memory that the CPU can address.
#[derive(Clone, Copy, Debug)]
pub enum Host {}

/// Marks a view of device memory.
#[derive(Clone, Copy, Debug)]
pub enum Gpu {}

/// The elements of a matrix that hold data. A triangle includes its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Full,
    Upper,
    Lower,
}

/// How a routine reads an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Plain,
    Transpose,
    Adjoint,
}

impl Op {
    /// Maps a (rows, columns) pair between a matrix and its image under this operation.
    pub fn orient<T>(self, rows: T, cols: T) -> (T, T) {
        if self == Self::Plain { (rows, cols) } else { (cols, rows) }
    }
}

/// The side of a product on which a factor stands. A left factor's rows are the result's, and a right one's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn other(self) -> Self {
        if self == Self::Left { Self::Right } else { Self::Left }
    }

    /// Maps between (left, right) and (this side, the other).
    pub fn first<T>(self, a: T, b: T) -> (T, T) {
        if self == Self::Left { (a, b) } else { (b, a) }
    }
}

/// A rectangle of a matrix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub rows: Range<usize>,
    pub cols: Range<usize>,
}

impl Block {
    pub fn new(rows: Range<usize>, cols: Range<usize>) -> Self {
        Self { rows, cols }
    }

    /// The block of `X` that holds `rows` and `cols` of `op(X)`.
    pub fn under(op: Op, rows: Range<usize>, cols: Range<usize>) -> Self {
        let (rows, cols) = op.orient(rows, cols);
        Self { rows, cols }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() || self.cols.is_empty()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Matrix<Space> {
    address: usize,
    rows: usize,
    cols: usize,
    ld: usize,
    precision: Precision,
    part: Part,
    /// The row at which the triangle's diagonal crosses column 0.
    diagonal: isize,
    space: PhantomData<Space>,
}

#[allow(unsafe_code)]
impl<Space> Matrix<Space> {
    /// # Safety
    /// For as long as the view or a block of it is used, `rows` elements must be valid at each of
    /// `cols` strides of `ld` elements from `address`. The last column needs no padding. Nothing
    /// else may write the part that is read, or touch the part that is written.
    pub unsafe fn new(address: usize, precision: Precision, rows: usize, cols: usize, ld: usize) -> Self {
        debug_assert!(ld >= rows);
        Self { address, rows, cols, ld, precision, part: Part::Full, diagonal: 0, space: PhantomData }
    }

    /// A view of the same shape and stored part at `address`, with no padding.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn packed_at(self, address: usize) -> Self {
        Self { address, ld: self.rows, ..self }
    }

    /// The same elements, as another space addresses them.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn seen_at<Other>(self, address: usize) -> Matrix<Other> {
        let Self { rows, cols, ld, precision, part, diagonal, .. } = self;
        Matrix { address, rows, cols, ld, precision, part, diagonal, space: PhantomData }
    }
}

impl<Space: Copy> Matrix<Space> {
    pub fn address(&self) -> usize {
        self.address
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn ld(&self) -> usize {
        self.ld
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn part(&self) -> Part {
        self.part
    }

    /// The same rectangle, of which only `part` holds data.
    pub fn with_part(self, part: Part) -> Self {
        Self { part, diagonal: 0, ..self }
    }

    pub fn whole(&self) -> Block {
        Block::new(0..self.rows, 0..self.cols)
    }

    pub fn address_of(&self, row: usize, col: usize) -> usize {
        self.address + (col * self.ld + row) * self.precision.bytes()
    }

    /// A view of `block`, which keeps its share of the stored part.
    pub fn block(&self, block: &Block) -> Self {
        assert!(block.rows.end <= self.rows && block.cols.end <= self.cols);
        Self {
            address: self.address_of(block.rows.start, block.cols.start),
            rows: block.rows.len(),
            cols: block.cols.len(),
            diagonal: self.diagonal + block.cols.start as isize - block.rows.start as isize,
            ..*self
        }
    }

    /// The first `rows` rows of the first `cols` columns.
    pub fn corner(&self, rows: usize, cols: usize) -> Self {
        self.block(&Block::new(0..rows, 0..cols))
    }

    pub fn columns(&self, cols: Range<usize>) -> Self {
        self.block(&Block::new(0..self.rows, cols))
    }

    /// The elements of a single column, as a matrix with no padding.
    pub fn reshaped(&self, rows: usize, cols: usize) -> Self {
        assert!(self.cols == 1 && self.rows == rows * cols);
        Self { rows, cols, ld: rows, ..self.with_part(Part::Full) }
    }

    /// Of a product's result: its rows for the left side, and its columns for the right.
    pub fn length(&self, side: Side) -> usize {
        side.first(self.rows, self.cols).0
    }

    /// Those of them that lie in `range`.
    pub fn cut(&self, side: Side, range: Range<usize>) -> Self {
        let (rows, cols) = side.first(range, 0..self.length(side.other()));
        self.block(&Block::new(rows, cols))
    }

    /// The imaginary parts of a complex matrix's main diagonal, as one real row.
    pub fn imaginary_diagonal(&self) -> Self {
        let (diagonal, precision) = (self.diagonal(), self.precision.real());
        assert!(self.precision.is_complex());
        Self { address: self.address + precision.bytes(), ld: 2 * diagonal.ld, precision, ..diagonal }
    }

    /// The same rectangle, with the triangle's diagonal no longer among the stored elements.
    pub fn without_diagonal(&self) -> Self {
        Self { diagonal: self.diagonal + if self.part == Part::Upper { -1 } else { 1 }, ..*self }
    }

    /// The main diagonal, as one row.
    pub fn diagonal(&self) -> Self {
        Self { rows: 1, cols: self.rows.min(self.cols), ld: self.ld + 1, ..self.with_part(Part::Full) }
    }

    /// A triangle or a trapezoid without its main diagonal, which is one a size smaller.
    pub fn strict(&self) -> Self {
        let op = if self.part == Part::Upper { Op::Transpose } else { Op::Plain };
        let (rows, cols) = op.orient(self.rows, self.cols);
        self.block(&Block::under(op, 1..rows, 0..cols.min(rows - 1))).with_part(self.part)
    }

    /// The rows of column `col` that hold data.
    pub fn stored_rows(&self, col: usize) -> Range<usize> {
        let clamp = |row: isize| row.clamp(0, self.rows as isize) as usize;
        let diagonal = self.diagonal + col as isize;
        match self.part {
            Part::Full => 0..self.rows,
            Part::Upper => 0..clamp(diagonal + 1),
            Part::Lower => clamp(diagonal)..self.rows,
        }
    }

    /// The address and the bytes of each stretch of stored elements.
    pub fn runs(self) -> impl Iterator<Item = (usize, usize)> {
        let width = if self.part == Part::Full && self.ld == self.rows { self.cols.max(1) } else { 1 };
        (0..self.cols / width).map(move |col| {
            let rows = self.stored_rows(col);
            (self.address_of(rows.start, col), width * rows.len() * self.precision.bytes())
        })
    }

    /// The size of the rectangle, without padding.
    pub fn bytes(&self) -> usize {
        self.rows * self.cols * self.precision.bytes()
    }

    /// The size of the stored part, for a view whose diagonal starts at its first element.
    pub fn stored_bytes(&self) -> f64 {
        let (rows, cols) = (self.rows as f64, self.cols as f64);
        let side = rows.min(cols);
        let elements = match self.part {
            Part::Full => rows * cols,
            Part::Upper => side * cols - side * (side - 1.0) / 2.0,
            Part::Lower => side * rows - side * (side - 1.0) / 2.0,
        };
        elements * self.precision.bytes() as f64
    }

    /// The addresses from the first element to the last.
    pub fn extent(&self) -> Range<usize> {
        if self.whole().is_empty() {
            return self.address..self.address;
        }
        self.address..self.address_of(self.rows, self.cols - 1)
    }

    /// Disjoint blocks of at most `max_bytes` each that cover the stored part.
    pub fn split(self, max_bytes: usize) -> impl Iterator<Item = Block> {
        let height = (max_bytes / self.precision.bytes()).max(1);
        let width = (height / self.rows.max(1)).max(1);
        ranges(0..self.cols, width).flat_map(move |cols| {
            let rows = self.stored_rows(cols.start).start..self.stored_rows(cols.end - 1).end;
            ranges(rows, height).map(move |rows| Block::new(rows, cols.clone()))
        })
    }
}

/// Cuts `whole` into ranges of length `step`; the last may be shorter.
pub fn ranges(whole: Range<usize>, step: usize) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let end = whole.end;
    whole.step_by(step).map(move |start| start..end.min(start + step))
}

/// What a routine does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Written without being read, so a failed attempt spoils nothing.
    Write,
    /// Written without being read, over data that the routine reads as another operand.
    Replace,
    Update,
}

/// One of the caller's matrices. The cost model counts, and the pipeline moves, these.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub matrix: Matrix<Host>,
    pub access: Access,
}

impl Operand {
    pub fn new(matrix: Matrix<Host>, access: Access) -> Self {
        Self { matrix, access }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.access, Access::Read | Access::Update)
    }

    pub fn is_written(&self) -> bool {
        self.access != Access::Read
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use super::*;

    #[test]
    fn split_covers_each_stored_element_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (rows, cols) = (rng.usize(0..20), rng.usize(0..20));
            let part = rng.choice([Part::Full, Part::Upper, Part::Lower]).unwrap();
            // SAFETY: the view is never dereferenced.
            let matrix = unsafe { Matrix::<Host>::new(0, Precision::Double, rows, cols, 20) }.with_part(part);
            let limit = rng.usize(8..1000);
            let mut covered = Vec::new();
            for block in matrix.split(limit).map(|block| matrix.block(&block)) {
                assert!(block.bytes() <= limit);
                for col in 0..block.cols() {
                    covered.extend(block.stored_rows(col).map(|row| block.address_of(row, col) / 8));
                }
            }
            covered.sort_unstable();
            let stored = |&(row, col): &(usize, usize)| match part {
                Part::Full => true,
                Part::Upper => row <= col,
                Part::Lower => row >= col,
            };
            let cells = (0..cols).flat_map(|col| (0..rows).map(move |row| (row, col)));
            let expected: Vec<_> = cells.filter(stored).map(|(row, col)| col * 20 + row).collect();
            assert_eq!(covered, expected);
            assert_eq!(matrix.stored_bytes(), expected.len() as f64 * 8.0);
        }
    }
}
