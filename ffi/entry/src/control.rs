//! The functions of `ffi/include/offblas.h`.

use offblas_core::config::{Mode, Role};
use offblas_core::control;
use offblas_core::report::{counters, ledger, observer};
use offblas_core::routines::example::Example;
use offblas_core::sys::os;
use offblas_interpose as interpose;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[repr(C)]
pub struct Estimate {
    on_gpu: c_int,
    reason: [u8; 28],
    cpu_seconds: f64,
    gpu_seconds: f64,
    crossover: i64,
}

/// Exports them for a library in this role, which has a `BUILD`.
#[macro_export]
macro_rules! export_control {
    ($role:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn offblas_enable() {
            // SAFETY: the caller keeps the header's contract.
            unsafe { $crate::control::enable(&BUILD) }
        }

        $crate::export_control! { $role;
            offblas_version = version() -> *const std::ffi::c_char;
            offblas_set_mode = set_mode(mode: std::ffi::c_int) -> std::ffi::c_int;
            offblas_status = status(text: *mut u8, capacity: usize) -> usize;
            offblas_counters = read_counters(rows: *mut $crate::core::report::counters::Row, capacity: usize) -> usize;
            offblas_reset_counters = reset_counters() -> ();
            offblas_times = read_times(rows: *mut $crate::core::report::ledger::Row, capacity: usize) -> usize;
            offblas_timed_calls = timed_calls() -> *const u64;
            offblas_share_times = share_times(needs_its_own: std::ffi::c_int, path: *mut u8, capacity: usize) -> usize;
            offblas_observe = observe(observer: Option<$crate::core::report::observer::Observer>) -> ();
            offblas_check_setting = check_setting(
                keyword: *const std::ffi::c_char, value: *const std::ffi::c_char, error: *mut u8, capacity: usize
            ) -> std::ffi::c_int;
            offblas_reload_settings = reload_settings() -> ();
            offblas_use_huge_pages = use_huge_pages() -> std::ffi::c_int;
            offblas_disable = disable() -> ();
            offblas_explain = explain(
                routine: *const std::ffi::c_char, dimensions: *const i64, count: usize,
                estimate: *mut $crate::control::Estimate, error: *mut u8, capacity: usize
            ) -> std::ffi::c_int;
        }
    };
    ($role:ident; $($symbol:ident = $function:ident($($name:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $symbol($($name: $kind),*) -> $result {
            // SAFETY: the caller keeps the header's contract.
            unsafe { $crate::control::$function($crate::core::config::Role::$role, $($name),*) }
        }
    )*};
}

fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    os::without_cancellation(|| catch_unwind(AssertUnwindSafe(body)).ok())
}

/// As `snprintf` does, but it ends at a whole character.
unsafe fn write_text(text: &str, to: *mut u8, capacity: usize) {
    if let Some(room) = capacity.checked_sub(1).filter(|_| !to.is_null()) {
        let length = text.floor_char_boundary(room);
        // SAFETY: the caller's buffer holds `capacity` bytes.
        unsafe {
            to.copy_from_nonoverlapping(text.as_ptr(), length);
            to.add(length).write(0);
        }
    }
}

fn field<const N: usize>(text: &str) -> [u8; N] {
    let mut field = [0; N];
    // SAFETY: that is its size.
    unsafe { write_text(text, field.as_mut_ptr(), N) };
    field
}

pub fn version(_: Role) -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub fn set_mode(role: Role, mode: c_int) -> c_int {
    Mode::ALL
        .get(mode as usize)
        .and_then(|&mode| guarded(|| control::set_mode(role, mode) as c_int))
        .unwrap_or(-1)
}

/// # Safety
/// `text` is null or has room for `capacity` bytes.
pub unsafe fn status(role: Role, text: *mut u8, capacity: usize) -> usize {
    let status = guarded(|| control::status(role) + &interpose::status()).unwrap_or_default();
    // SAFETY: `text` is null or has room for `capacity` bytes.
    unsafe { write_text(&status, text, capacity) };
    status.len()
}

/// # Safety
/// `rows` is null or has room for `capacity` of them.
pub unsafe fn read_counters(_: Role, rows: *mut counters::Row, capacity: usize) -> usize {
    // SAFETY: the caller vouches for the room.
    unsafe { write_rows(counters::read(), rows, capacity) }
}

/// Returns how many there are.
///
/// # Safety
/// `to` is null or has room for `capacity` of them.
unsafe fn write_rows<T>(all: impl Iterator<Item = T>, to: *mut T, capacity: usize) -> usize {
    let all = Vec::from_iter(all);
    if !to.is_null() {
        // SAFETY: `to` is not null, so it has room for `capacity` of them, and no more are copied.
        unsafe { to.copy_from_nonoverlapping(all.as_ptr(), all.len().min(capacity)) };
    }
    all.len()
}

/// # Safety
/// As for [`read_counters`].
pub unsafe fn read_times(_: Role, rows: *mut ledger::Row, capacity: usize) -> usize {
    // SAFETY: the caller vouches for the room.
    guarded(|| unsafe { write_rows(ledger::read().map(|(_, row)| row), rows, capacity) })
        .unwrap_or(0)
}

pub fn timed_calls(_: Role) -> *const u64 {
    let count = guarded(ledger::call_count).flatten();
    count.map_or(std::ptr::null(), |count| count.as_ptr())
}

/// # Safety
/// `path` is null or has room for `capacity` bytes.
pub unsafe fn share_times(_: Role, needs_its_own: c_int, path: *mut u8, capacity: usize) -> usize {
    let shared = guarded(|| ledger::share(needs_its_own != 0)?.to_str());
    let shared = shared.flatten().unwrap_or_default();
    // SAFETY: the caller vouches for the room.
    unsafe { write_text(shared, path, capacity) };
    shared.len()
}

pub fn observe(_: Role, function: Option<observer::Observer>) {
    observer::set(function);
}

/// # Safety
/// The first two are null or C strings, and `error` is null or has room for `capacity` bytes.
pub unsafe fn check_setting(
    role: Role,
    keyword: *const c_char,
    value: *const c_char,
    error: *mut u8,
    capacity: usize,
) -> c_int {
    let attempt = || {
        if keyword.is_null() || value.is_null() {
            return Err("an argument is NULL".to_owned());
        }
        // SAFETY: neither is null.
        let [keyword, value] =
            [keyword, value].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        control::settings::check(role, &keyword, &value)
    };
    // SAFETY: the caller vouches for the room.
    unsafe { status_of(attempt, error, capacity) }
}

pub fn reload_settings(role: Role) {
    guarded(|| control::settings::reload(role));
}

/// Returns 0, or -1 with the cause in `error`.
///
/// # Safety
/// `error` is null or has room for `capacity` bytes.
unsafe fn status_of(
    attempt: impl FnOnce() -> Result<(), String>,
    error: *mut u8,
    capacity: usize,
) -> c_int {
    let Err(cause) = guarded(attempt).unwrap_or_else(|| Err("internal error".to_owned())) else {
        return 0;
    };
    // SAFETY: the caller vouches for the room.
    unsafe { write_text(&cause, error, capacity) };
    -1
}

pub fn use_huge_pages(role: Role) -> c_int {
    guarded(|| interpose::use_huge_pages(role))
        .unwrap_or(false)
        .into()
}

/// # Safety
/// If R is running in this process, this is its thread.
pub unsafe fn enable(build: &'static interpose::Build) {
    // SAFETY: the caller vouches for it.
    guarded(|| unsafe { interpose::enable(build) });
}

pub fn disable(role: Role) {
    guarded(|| control::set_enabled(role, false));
}

pub fn reset_counters(_: Role) {
    counters::reset();
}

/// # Safety
/// Each pointer is null or as the header says.
pub unsafe fn explain(
    role: Role,
    routine: *const c_char,
    dimensions: *const i64,
    count: usize,
    estimate: *mut Estimate,
    error: *mut u8,
    capacity: usize,
) -> c_int {
    let attempt = || {
        if routine.is_null() || estimate.is_null() || (dimensions.is_null() && count > 0) {
            return Err("an argument is NULL".to_owned());
        }
        // SAFETY: neither pointer is null where it is read, and the header asks for a C string and
        // `count` integers.
        let (routine, sizes) = unsafe {
            (
                CStr::from_ptr(routine).to_string_lossy(),
                if count > 0 {
                    std::slice::from_raw_parts(dimensions, count)
                } else {
                    &[]
                },
            )
        };
        let example = |words| Example::with_options(words, sizes);
        let explanation = match routine.split_once(" profile=") {
            Some((words, profile)) => {
                control::explain_for(role, &example(words)?, profile.as_ref())
            }
            None => control::explain(role, &example(&routine)?),
        }?;
        let decision = explanation.decision;
        let found = Estimate {
            on_gpu: decision.reason.is_gpu().into(),
            reason: field(decision.reason.text()),
            cpu_seconds: decision.cpu_seconds.unwrap_or(f64::NAN),
            gpu_seconds: decision.gpu_seconds.unwrap_or(f64::NAN),
            crossover: explanation.crossover.map_or(0, |example| example.largest()),
        };
        // SAFETY: `estimate` is not null.
        unsafe { estimate.write(found) };
        Ok(())
    };
    // SAFETY: `error` is null or has room for `capacity` bytes.
    unsafe { status_of(attempt, error, capacity) }
}
