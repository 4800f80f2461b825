"""Finds the offblas library in this process, or loads the wheel's."""

from __future__ import annotations

import ctypes
import os
import sys
import warnings
from pathlib import Path

from ._workers import left_behind, note_earlier

_TIMEOUT = "OPENBLAS_THREAD_TIMEOUT"
_LEDGER = "OFFBLAS_LEDGER"
# Ahead of a path this leads back to the root, but only for glibc's loader, which expands it. musl's then finds no such
# file and goes on, where it would refuse to start a program with a library that is built for glibc.
_ONLY_FOR_GLIBC = "/$LIB/../../.."
# A program that is built with AddressSanitizer would refuse to start behind a preloaded library.
_SANITIZER_OPTION = "verify_asan_link_order=0"
# The variables that `enable` has set, each with its value before and after.
_changed: dict[str, tuple[str | None, str]] = {}


def library_path() -> Path:
    """The preload library that came with this package, for LD_PRELOAD."""
    return Path(__file__).resolve().with_name("lib") / "liboffblas.so"


def enable(**settings: object) -> None:
    """Routes the linear algebra of this process, and of the workers that it starts from now on, through offblas.

    It may be called before or after NumPy is imported. It also puts large allocations on huge pages, unless the
    setting HUGE_PAGES is off, and has the idle threads of an OpenBLAS that is loaded later sleep sooner.

    The `settings`, such as `gpu_start="eager"`, hold from now on, until `disable`. A bad one raises ValueError.
    """
    if not _reached_from(None) and not _numpy_uses_the_system_library():
        ctypes.CDLL(str(library_path()), mode=os.RTLD_GLOBAL)
    library = loaded()
    variables = {f"OFFBLAS_{name.upper()}": _as_text(value) for name, value in settings.items()}
    for variable, value in variables.items():
        _check(variable, value)
    for variable, value in variables.items():
        _set_until_disabled(variable, value)
    if variables:
        library.offblas_reload_settings()
    if _TIMEOUT not in os.environ:
        _set_until_disabled(_TIMEOUT, "26")
    share_times(needs_its_own=False)
    if _reached_from(str(library_path())):
        _preload_in_workers(library_path())
    library.offblas_enable()
    library.offblas_use_huge_pages()
    if problem := left_behind(only_without_offblas=True):
        warnings.warn(problem, RuntimeWarning, stacklevel=2)


def _as_text(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _check(variable: str, value: str) -> None:
    error = ctypes.create_string_buffer(1024)
    if loaded().offblas_check_setting(variable.encode(), os.fsencode(value), error, ctypes.c_size_t(len(error))):
        raise ValueError(error.value.decode(errors="replace"))


def share_times(needs_its_own: bool) -> None:
    """Has the workers that start from now on add their calls to this process's times."""
    path = ctypes.create_string_buffer(64)
    loaded().offblas_share_times(needs_its_own, path, ctypes.c_size_t(len(path)))
    if path.value and os.environ.get(_LEDGER) != path.value.decode():
        note_earlier()
        _set_until_disabled(_LEDGER, path.value.decode())


def disable() -> None:
    """Undoes `enable`: every call goes straight to the CPU routine, and new workers start without offblas."""
    library = _reached_from(None) or _reached_from("libblas.so.3")
    if library:
        library.offblas_disable()
    has_settings = any(name.startswith("OFFBLAS_") and name != _LEDGER for name in _changed)
    while _changed:
        name, (before, after) = _changed.popitem()
        if os.environ.get(name) == after:
            if before is None:
                del os.environ[name]
            else:
                os.environ[name] = before
    if library and has_settings:
        library.offblas_reload_settings()


def _set_until_disabled(name: str, value: str) -> None:
    before = _changed[name][0] if name in _changed else os.environ.get(name)
    _changed[name] = before, value
    os.environ[name] = value


def _append_until_disabled(name: str, entry: str) -> None:
    before = os.environ.get(name)
    _set_until_disabled(name, f"{before}:{entry}" if before else entry)


def _preload_in_workers(library: Path) -> None:
    if library.name in os.environ.get("LD_PRELOAD", "") or ":" in str(library):
        return
    path = Path(f"{_ONLY_FOR_GLIBC}{library}")
    # LD_PRELOAD is split at spaces, and the library path is not.
    if " " in str(path):
        _append_until_disabled("LD_LIBRARY_PATH", str(path.parent))
        _append_until_disabled("LD_PRELOAD", path.name)
    else:
        _append_until_disabled("LD_PRELOAD", str(path))
    _append_until_disabled("ASAN_OPTIONS", _SANITIZER_OPTION)


def loaded() -> ctypes.CDLL:
    """The library that serves this process: the preloaded one, or else the system's BLAS."""
    library = _reached_from(None) or _reached_from("libblas.so.3")
    if not library:
        raise RuntimeError("offblas is not loaded in this process: call offblas.enable() first")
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
