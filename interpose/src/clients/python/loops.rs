//! The loops that stand in for those of NumPy's gufuncs.

use super::decode::{Function, MOST, Signature};
use crate::clients::client_library::ClientLibrary;
use crate::patcher::Patch;
use offblas_core::cpu::Width;
use offblas_core::matrix::{Host, Matrix, Raw, ranges};
use offblas_core::routines::gufuncs::{Gufunc, Operation, stacks};
use offblas_core::routines::{Kind, Size};
use offblas_core::runtime;
use offblas_core::sys::os;
use offblas_core::transfer::caller::{ARRAYS, Address, CallerMemory};
use once_cell::race::OnceBox;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::hint::black_box;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;
use std::sync::Arc;

/// A stack goes to the GPU in slices of this size, which bounds its memory there and what one bad
/// matrix sends back.
const SLICE_BYTES: usize = 256 << 20;

/// NumPy's LAPACK.
pub static LIBRARY: OnceBox<ClientLibrary> = OnceBox::new();

type Loop = unsafe extern "C" fn(*mut *mut u8, *mut usize, *const isize, *mut c_void);

/// One loop to be replaced.
#[repr(C)]
pub struct Request {
    /// `PyUFunc_ReplaceLoopBySignature`
    replace: unsafe extern "C" fn(*mut c_void, Loop, *const c_int, *mut usize) -> c_int,
    ufunc: *mut c_void,
    type_numbers: *const c_int,
    /// The gufunc's name and signature, and the loop's types.
    texts: [*const c_char; 3],
}

struct Hook {
    function: Function,
    signature: Signature,
    patch: Patch,
}

/// NumPy tells a loop nothing of its gufunc, so each has a function of its own.
macro_rules! entries {
    ($($row:literal)*) => { [$(entries!(@row $row: 0 1 2 3 4 5 6 7)),*] };
    (@row $row:literal: $($col:literal)*) => { [$(entry::<{ 8 * $row + $col }> as Loop),*] };
}
const ENTRIES: [[Loop; 8]; 8] = entries!(0 1 2 3 4 5 6 7);
static HOOKS: [OnceBox<Hook>; 64] = [const { OnceBox::new() }; 64];

/// The first request must be for a gufunc of `numpy.linalg`, by which NumPy's LAPACK is found.
///
/// # Safety
/// The request is true to its gufunc, and this thread holds the GIL.
pub unsafe fn replace(request: &Request) -> Option<()> {
    // SAFETY: each is a C string.
    let [name, signature, types] = request
        .texts
        .map(|text| unsafe { CStr::from_ptr(text) }.to_str().ok());
    let function = Function::named(name?)?;
    let signature = Signature::parse(name?, signature?, types?)?;
    let index = HOOKS.iter().position(|hook| hook.get().is_none())?;
    let hook = HOOKS[index].get_or_init(|| {
        Box::new(Hook {
            function,
            signature,
            patch: Patch::new(),
        })
    });
    let ours = ENTRIES.as_flattened()[index];
    let original = hook.patch.place_for_original();
    // SAFETY: NumPy stores its own loop before it installs ours.
    let status = unsafe { (request.replace)(request.ufunc, ours, request.type_numbers, original) };
    if status != 0 {
        return None;
    }
    if LIBRARY.get().is_none() {
        let library = ClientLibrary::of("dgesv_", hook.patch.original_address())?;
        LIBRARY.get_or_init(|| Box::new(library));
    }
    Some(())
}

unsafe extern "C" fn entry<const INDEX: usize>(
    starts: *mut *mut u8,
    dimensions: *mut usize,
    steps: *const isize,
    data: *mut c_void,
) {
    if let Some(hook) = HOOKS[INDEX].get() {
        // SAFETY: NumPy passes these as the hook's signature says.
        unsafe { hook.run(starts, dimensions, steps, data) }
    }
}

impl Hook {
    /// # Safety
    /// These are the arguments of a call of NumPy's own loop.
    #[inline(never)]
    unsafe fn run(
        &self,
        starts: *mut *mut u8,
        dimensions: *mut usize,
        steps: *const isize,
        data: *mut c_void,
    ) {
        // SAFETY: NumPy stored its loop there, and the arrays have the lengths that follow from the
        // signature.
        unsafe {
            let original = self.patch.original::<Loop>();
            let sizes = slice::from_raw_parts(dimensions, self.signature.dimensions);
            let library = LIBRARY
                .get()
                .filter(|_| !runtime::is_small_on_host(self.upper_bound(sizes)));
            let Some(library) = library else {
                return original(starts, dimensions, steps, data);
            };
            let starts = slice::from_raw_parts(starts, self.signature.operands());
            let steps = slice::from_raw_parts(steps, self.signature.steps());
            let call = Call {
                hook: self,
                library,
                starts,
                sizes,
                steps,
                original,
                data,
            };
            os::without_cancellation(|| call.run());
        }
    }

    /// As if the matrices were square and complex.
    fn upper_bound(&self, sizes: &[usize]) -> Size {
        let volume = (sizes[1..].iter().copied().max().unwrap_or(0) as u64).saturating_pow(3);
        let kind = if self.function == Function::Matmul {
            Kind::Blas
        } else {
            Kind::Lapack
        };
        Size {
            kind,
            volume,
            bulk: volume.saturating_mul(4).saturating_mul(sizes[0] as u64),
            strips: None,
        }
    }
}

/// One call of a loop, whose arguments are valid for as long as this exists.
struct Call<'a> {
    hook: &'a Hook,
    library: &'a ClientLibrary,
    starts: &'a [*mut u8],
    /// The length of the stack comes first.
    sizes: &'a [usize],
    steps: &'a [isize],
    original: Loop,
    data: *mut c_void,
}

impl Call<'_> {
    fn run(&self) {
        let planned =
            os::without_float_exceptions(|| catch_unwind(AssertUnwindSafe(|| self.plan())));
        let Ok(Some((operation, at_once))) = planned else {
            return self.forward(0..self.sizes[0]);
        };
        for range in ranges(0..self.sizes[0], at_once) {
            let offered = catch_unwind(AssertUnwindSafe(|| self.offer(operation, range.clone())));
            if !matches!(offered, Ok(Some(()))) {
                self.forward(range);
            }
        }
    }

    fn start(&self, array: usize, index: usize) -> *mut u8 {
        self.starts[array].wrapping_offset(index as isize * self.steps[array])
    }

    /// Has NumPy do a part of the stack. Its loops advance the pointers that they are given.
    fn forward(&self, range: Range<usize>) {
        let mut starts = [std::ptr::null_mut(); MOST];
        let mut sizes = [range.len(); MOST];
        for (array, start) in starts[..self.starts.len()].iter_mut().enumerate() {
            *start = self.start(array, range.start);
        }
        sizes[1..self.sizes.len()].copy_from_slice(&self.sizes[1..]);
        // SAFETY: this is the call that NumPy made, on fewer matrices.
        unsafe {
            (self.original)(
                starts.as_mut_ptr(),
                sizes.as_mut_ptr(),
                self.steps.as_ptr(),
                self.data,
            )
        }
    }

    fn is_written(&self, array: usize) -> bool {
        array >= self.hook.signature.inputs || self.hook.function == Function::Qr
    }

    /// The operation on the first matrices, and how many of them to offer at a time.
    fn plan(&self) -> Option<(Operation, usize)> {
        let matrices = self.hook.signature.matrices(self.sizes, self.steps)?;
        let count = self.sizes[0];
        if count == 0 {
            return None;
        }
        let operation = self.as_gram(self.hook.function.operation(&matrices)?);
        let is_dense = |(array, matrix): (usize, &Matrix<Host>)| match self.steps[array] {
            0 => !self.is_written(array),
            step => step == matrix.bytes() as isize,
        };
        let is_batched = count > 1
            && stacks::is_batched(&operation)
            && matrices.iter().enumerate().all(is_dense);
        let at_once = if is_batched {
            let bytes = count * matrices.iter().map(Matrix::bytes).sum::<usize>();
            count.div_ceil(bytes.div_ceil(SLICE_BYTES))
        } else if is_taken_singly(operation)
            && !runtime::is_small_on_host(operation.example().size())
        {
            1
        } else {
            return None;
        };
        self.can_write_results(&matrices)
            .then_some((operation, at_once))
    }

    /// NumPy's product of a matrix with its own transpose is exactly symmetric.
    fn as_gram(&self, operation: Operation) -> Operation {
        let Operation::Product { a, b, c } = operation else {
            return operation;
        };
        let is_same = self.starts[0] == self.starts[1]
            && (self.sizes[0] == 1 || self.steps[0] == self.steps[1]);
        if is_same && a.shape() == b.shape().transposed() && a.rows() > 1 {
            Operation::Gram { a, c }
        } else {
            operation
        }
    }

    /// Whether each is contiguous along one side, and apart from every other operand.
    fn can_write_results(&self, matrices: &[Matrix<Host>]) -> bool {
        let extent = |array: usize| {
            let [first, last] = [0, self.sizes[0] - 1].map(|index| self.start(array, index).addr());
            first.min(last)..first.max(last) + matrices[array].span()
        };
        (0..matrices.len())
            .filter(|&array| self.is_written(array))
            .all(|array| {
                let own = extent(array);
                let mut others = (0..matrices.len())
                    .filter(|&other| other != array)
                    .map(extent);
                matrices[array].as_stored().1.is_column_major()
                    && others.all(|other| other.end <= own.start || own.end <= other.start)
            })
    }

    /// Returns `None` if this part of the stack is still to be done.
    fn offer(&self, operation: Operation, range: Range<usize>) -> Option<()> {
        let broadcast = (0..self.starts.len())
            .filter(|&array| self.steps[array] == 0)
            .collect();
        let gufunc =
            os::without_float_exceptions(|| Gufunc::new(operation, range.len(), broadcast));
        let gufunc = Arc::new(gufunc.ok()?);
        let entry = os::without_float_exceptions(|| self.library.entry());
        let mut call = operation.example();
        call.batch = range.len();
        let addresses: [Address; ARRAYS] = std::array::from_fn(|array| match array {
            _ if array >= self.starts.len() => Address::NONE,
            _ if self.is_written(array) => Address::output(self.start(array, range.start)),
            _ => Address::input(self.start(array, range.start)),
        });
        // SAFETY: the operation's matrices are those of the call, and its outputs overlap nothing.
        let mut memory = unsafe { CallerMemory::new(addresses, Width::Bits32) };
        let forward = || self.forward(range.clone());
        let is_answered = runtime::offer(&call, gufunc, &mut memory, entry, &forward);
        if is_answered
            && let Operation::Determinant {
                value,
                logarithm: None,
                ..
            } = operation
        {
            for index in range {
                // SAFETY: it is a result that was just written.
                let result = unsafe { value.shape().at(Raw(self.start(1, index))).borrow() };
                raise_range_error(result.get(0, 0).larger_part());
            }
        }
        Some(())
    }
}

/// NumPy hands most single products to the BLAS with no copy, where they are routed anyway.
fn is_taken_singly(operation: Operation) -> bool {
    match operation {
        Operation::Gram { a, .. } => a.cols() > 1,
        Operation::Product { a, b, .. } => {
            let is_strided = [a, b]
                .iter()
                .any(|factor| !factor.as_stored().1.is_column_major());
            is_strided && a.rows().min(a.cols()).min(b.cols()) > 1
        }
        _ => true,
    }
}

/// Raises the floating-point exception that computing a determinant of this size has raised on
/// another thread.
fn raise_range_error(size: f64) {
    let factor = match size {
        ..f64::MIN_POSITIVE => f64::MIN_POSITIVE,
        ..f64::INFINITY => 1.0,
        _ => f64::MAX,
    };
    black_box(black_box(factor) * factor);
}
