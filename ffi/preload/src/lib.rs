//! `liboffblas.so`: the routines that can be offloaded, in every spelling, and no others. The
//! wheels leave some helpers unrenamed at two integer widths, and a full ABI would cross them.
#![allow(unsafe_code)]

offblas_entry::export!(
    Preload,
    [
        ("", ""),
        // NumPy 1.26's wheels.
        ("", "64_"),
        // SciPy's wheels.
        ("scipy_", ""),
        // NumPy 2's wheels.
        ("scipy_", "64_"),
    ]
);

/// The start-up code of every shared object calls this, if it exists, before the object's constructors. It is meant
/// for gprof, and a program that is linked for that has its own, which takes precedence.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    offblas_entry::core::runtime::note_load();
}
