"""Finds the offblas library in this process, or loads the wheel's."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

REMEDY = "call offblas.enable() before importing NumPy, or start Python with `offblas run -- python`"


def library_path() -> Path:
    """The preload library that came with this package, for LD_PRELOAD."""
    return Path(__file__).resolve().with_name("lib") / "liboffblas.so"


def enable() -> None:
    """Routes the calls of NumPy, SciPy and whatever else is imported from now on through offblas.

    It also puts large allocations on huge pages, unless the setting HUGE_PAGES is off. It raises
    RuntimeError if NumPy has been imported without offblas, since NumPy is then bound to its own BLAS for good.
    """
    if not _reached_from(None):
        _load()
    # An older system library lacks the function.
    getattr(loaded(), "offblas_use_huge_pages", lambda: 0)()


def _load() -> None:
    if "numpy" not in sys.modules:
        # The loader searches global libraries before those that a module brings along.
        ctypes.CDLL(str(library_path()), mode=os.RTLD_GLOBAL)
    elif not _numpy_uses_the_system_library():
        raise RuntimeError(
            "offblas.enable() came too late: NumPy is already imported, and bound to its own BLAS. "
            f"Restart Python or the notebook's kernel, and {REMEDY}."
        )


def loaded() -> ctypes.CDLL:
    """The library that serves this process: the preloaded one, or else the system's BLAS."""
    library = _reached_from(None) or _reached_from("libblas.so.3")
    if not library:
        raise RuntimeError(f"offblas is not loaded in this process: {REMEDY}")
    return library


def _numpy_uses_the_system_library() -> bool:
    file = getattr(sys.modules.get("numpy.linalg._umath_linalg"), "__file__", None)
    return bool(file and _reached_from(file))


def _reached_from(name: str | None) -> ctypes.CDLL | None:
    """An object that is already loaded, or the global scope for None, if it leads to offblas."""
    try:
        library = ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    return library if hasattr(library, "offblas_version") else None
