//! Single elements of host views, for the few that a routine looks at itself.
#![allow(unsafe_code)]

use crate::matrix::{Host, Matrix};
use crate::scalar::Scalar;

impl Matrix<Host> {
    #[inline]
    pub fn get(&self, row: usize, col: usize) -> Scalar {
        assert!(row < self.rows() && col < self.cols());
        let (address, precision) = (self.address_of(row, col), self.precision());
        // SAFETY: the element lies in the view.
        let part = |index| unsafe {
            match precision.is_double() {
                true => (address as *const f64).add(index).read_unaligned(),
                false => (address as *const f32).add(index).read_unaligned().into(),
            }
        };
        Scalar { re: part(0), im: if precision.is_complex() { part(1) } else { 0.0 } }
    }

    /// Every element of the rectangle, column by column.
    pub fn values(self) -> impl Iterator<Item = Scalar> {
        (0..self.cols()).flat_map(move |col| (0..self.rows()).map(move |row| self.get(row, col)))
    }

    /// # Safety
    /// The view must be writable, and no copy into it under way.
    #[inline]
    pub unsafe fn set(&self, row: usize, col: usize, value: Scalar) {
        assert!(row < self.rows() && col < self.cols());
        let (address, precision) = (self.address_of(row, col), self.precision());
        // SAFETY: the element lies in the view.
        let part = |index, part: f64| unsafe {
            match precision.is_double() {
                true => (address as *mut f64).add(index).write_unaligned(part),
                false => (address as *mut f32).add(index).write_unaligned(part as f32),
            }
        };
        part(0, value.re);
        if precision.is_complex() {
            part(1, value.im);
        }
    }
}
