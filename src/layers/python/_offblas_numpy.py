"""Replaces the loops of matmul and of the gufuncs behind numpy.linalg."""

from __future__ import annotations

import ctypes
import sys
from types import ModuleType
from typing import Any, Callable

import _offblas_native as native

# The gufuncs are private, so a later release may change them without notice.
OLDEST, NEWEST = (1, 24), (2, 5)
# The place of PyUFunc_ReplaceLoopBySignature in NumPy's C API.
REPLACE_LOOP = 30


def install(linalg: ModuleType) -> str:
    """Returns what the status should say."""
    import numpy.version

    # NumPy's own import has not finished, so it may have no __version__ yet.
    version = numpy.version.version
    release = tuple(map(int, version.split(".")[:2]))
    if not OLDEST <= release <= NEWEST:
        return f"not NumPy {version} (an unknown release, so only its BLAS calls are routed)"
    core = sys.modules["numpy._core._multiarray_umath" if release >= (2, 0) else "numpy.core._multiarray_umath"]
    pointer_of = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    replace = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(core._UFUNC_API, None)[REPLACE_LOOP]

    def replace_loops(ufunc: Any, codes: str) -> bool:
        def replace_loop(types: str) -> bool:
            numbers = [numpy.dtype(code).num for code in types.replace("->", "")]
            texts = tuple(text.encode() for text in (ufunc.__name__, ufunc.signature, types))
            request = native.Request(replace, ufunc, (ctypes.c_int * len(numbers))(*numbers), texts)
            return bool(native.functions.replace_loop(request))

        return sum(replace_loop(types) for types in ufunc.types if types[0] in codes) > 0

    # numpy.linalg computes in double precision, whatever it is given.
    gufuncs = [value for value in vars(sys.modules["numpy.linalg._umath_linalg"]).values() if hasattr(value, "types")]
    if not sum(replace_loops(gufunc, "dD") for gufunc in gufuncs):
        return f"not NumPy {version} (it calls no LAPACK that offblas knows)"
    replace_loops(core.matmul, "fdFD")
    functions = sys.modules[linalg.__name__ + ("._linalg" if release >= (2, 0) else ".linalg")]
    vars(functions)["triu"] = threaded_triu(functions.triu)
    return f"NumPy {version}"


def threaded_triu(triu: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For qr, which cuts R out of the factors with it."""

    def threaded(a: Any) -> Any:
        return native.copy_of(a, b"U") if a.nbytes >= native.LEAST_BYTES and native.is_matrix(a) else triu(a)

    return threaded
