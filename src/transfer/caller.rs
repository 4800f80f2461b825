//! The arrays of one call. This is the only place where a routine's matrices become addresses, and
//! [`commit`] is the only place where its outputs are written. A large result is the exception: the
//! pipeline copies it into place while the device is still working, and puts the input back if the
//! call fails.
//!
//! [`commit`]: CallerMemory::commit
#![allow(unsafe_code)]

use crate::cpu::Width;
use crate::cpu::routines::Gemm;
use crate::matrix::scalar::Scalar;
use crate::matrix::{Host, MatMut, MatRef, Matrix, Memory, Op, OwnedMatrix, Raw};
use std::marker::PhantomData;

/// The number of names that array parameters have.
pub const ARRAYS: usize = 35;

/// An array parameter, as C passes it.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    start: Raw,
    is_writable: bool,
}

impl Address {
    pub const NONE: Self = Self::input(std::ptr::null::<u8>());

    pub const fn input<T>(start: *const T) -> Self {
        Self {
            start: Raw(start.cast_mut().cast()),
            is_writable: false,
        }
    }

    pub const fn output<T>(start: *mut T) -> Self {
        Self {
            start: Raw(start.cast()),
            is_writable: true,
        }
    }

    pub fn get(self) -> usize {
        self.start.0 as usize
    }
}

impl Default for Address {
    fn default() -> Self {
        Self::NONE
    }
}

/// The first so many integers of an array parameter.
#[derive(Clone, Copy, Debug)]
pub struct Integers {
    pub array: usize,
    pub length: usize,
}

pub enum Output {
    Values(Matrix<Host>, OwnedMatrix),
    Integers(Integers, Vec<i64>),
}

pub type Outputs = Vec<Output>;

/// `c = alpha op(a) op(b) + beta c` for the CPU library, on blocks of a gemm's arrays whose sizes
/// fit 32 bits.
#[derive(Clone, Copy)]
pub struct CpuProduct {
    pub gemm: Gemm,
    pub alpha: Scalar,
    pub factors: [(Op, Matrix<Host>); 2],
    pub beta: Scalar,
    pub c: Matrix<Host>,
}

/// The addresses alone, for threads that cannot borrow them.
#[derive(Clone, Copy)]
pub struct Arrays {
    addresses: [Address; ARRAYS],
    width: Width,
}

impl Arrays {
    /// Panics for a matrix that is not the caller's, or that is to be written and is an input.
    pub fn locate(&self, matrix: Matrix<Host>, writes: bool) -> Matrix<Raw> {
        let Host::Caller { array, offset } = matrix.memory() else {
            panic!("the matrix is not the caller's")
        };
        assert!(
            self.addresses[array].is_writable || !writes,
            "an input is written"
        );
        matrix
            .shape()
            .at(self.addresses[array].start.advanced(offset))
    }

    /// # Safety
    /// The memory that these came from is still borrowed.
    pub unsafe fn integers(&self, integers: Integers) -> Vec<i64> {
        let start = self.addresses[integers.array].start.0;
        // SAFETY: the array has this many integers of the caller's width, and only a commit writes
        // them.
        let read = |index| unsafe {
            match self.width {
                Width::Bits32 => start.cast::<i32>().add(index).read_unaligned().into(),
                Width::Bits64 => start.cast::<i64>().add(index).read_unaligned(),
            }
        };
        (0..integers.length).map(read).collect()
    }

    /// # Safety
    /// The memory that these came from is still borrowed, and nothing else touches the product's
    /// block of C.
    pub unsafe fn multiply(&self, product: CpuProduct) {
        let CpuProduct {
            gemm,
            alpha,
            factors,
            beta,
            c,
        } = product;
        // SAFETY: gemm's contract keeps C apart from its factors, which nothing writes.
        let ([a, b], c) = unsafe {
            (
                factors.map(|(op, x)| (op, self.locate(x, false).borrow())),
                self.locate(c, true).borrow_mut(),
            )
        };
        gemm.run(alpha, a, b, beta, c)
            .expect("sizes that fit 32 bits");
    }
}

pub struct CallerMemory<'a>(Arrays, PhantomData<&'a mut [u8]>);

impl<'a> CallerMemory<'a> {
    /// # Safety
    /// For `'a`, the arrays are those of a call that keeps its routine's contract. The result is
    /// used only with what that routine's driver makes of the same call's arguments, which has the
    /// sizes that the reference documents.
    pub unsafe fn new(addresses: [Address; ARRAYS], width: Width) -> Self {
        Self(Arrays { addresses, width }, PhantomData)
    }

    /// For a call that has no arrays.
    pub fn none() -> Self {
        Self(
            Arrays {
                addresses: [Address::NONE; ARRAYS],
                width: Width::Bits32,
            },
            PhantomData,
        )
    }

    /// A single matrix as if it were a caller's, for timing and testing the pipeline.
    pub fn of(matrix: MatMut<'a>) -> (Self, Matrix<Host>) {
        let mut memory = Self::none();
        memory.0.addresses[0] = Address::output(matrix.raw().memory().0);
        (
            memory,
            matrix.raw().shape().placed(Host::Caller {
                array: 0,
                offset: 0,
            }),
        )
    }

    /// The borrow is exclusive because whoever has these may write through them.
    pub fn arrays(&mut self) -> Arrays {
        self.0
    }

    pub fn view(&self, matrix: Matrix<Host>) -> MatRef<'_> {
        // SAFETY: the matrix lies in its array, and writing takes an exclusive borrow of `self`.
        unsafe { self.0.locate(matrix, false).borrow() }
    }

    /// For the results of a call that has been answered.
    pub fn view_mut(&mut self, matrix: Matrix<Host>) -> MatMut<'_> {
        // SAFETY: the matrix lies in a writable array, and the borrow of `self` is exclusive.
        unsafe { self.0.locate(matrix, true).borrow_mut() }
    }

    pub fn integers(&self, integers: Integers) -> Vec<i64> {
        // SAFETY: `self` is the borrow.
        unsafe { self.0.integers(integers) }
    }

    pub fn multiply(&mut self, product: CpuProduct) {
        // SAFETY: `self` is the borrow, and it is exclusive.
        unsafe { self.0.multiply(product) }
    }

    /// Once this has begun, the call cannot go to the CPU routine any more.
    pub fn commit(&mut self, outputs: Outputs) {
        for output in outputs {
            match output {
                Output::Values(to, values) => self
                    .view_mut(to)
                    .assign(values.as_ref().with_part(to.part())),
                Output::Integers(to, values) => self.write_integers(to, &values),
            }
        }
    }

    fn write_integers(&mut self, to: Integers, values: &[i64]) {
        let Address {
            start: Raw(start),
            is_writable,
        } = self.0.addresses[to.array];
        assert!(is_writable && values.len() <= to.length);
        for (index, &value) in values.iter().enumerate() {
            // SAFETY: the index was just checked to lie in the array, whose integers have the
            // caller's width.
            unsafe {
                match self.0.width {
                    Width::Bits32 => start.cast::<i32>().add(index).write_unaligned(value as i32),
                    Width::Bits64 => start.cast::<i64>().add(index).write_unaligned(value),
                }
            }
        }
    }
}
