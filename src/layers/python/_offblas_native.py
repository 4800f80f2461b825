"""The library's half of the layers, as Python functions."""

from __future__ import annotations

from ctypes import (
    CFUNCTYPE,
    POINTER,
    PYFUNCTYPE,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_size_t,
    c_ssize_t,
    c_void_p,
    py_object,
)
from typing import Any

# A smaller array is copied before a second thread could start.
LEAST_BYTES = 4 << 20


class Request(Structure):
    _fields_ = (("replace", c_void_p), ("ufunc", py_object), ("type_numbers", POINTER(c_int)), ("texts", c_char_p * 3))


class _Array(Structure):
    _fields_ = (("data", c_void_p), ("shape", c_size_t * 2), ("strides", c_ssize_t * 2), ("code", c_char))


class _Functions(Structure):
    _fields_ = (
        ("replace_loop", PYFUNCTYPE(c_bool, POINTER(Request))),
        ("lay_out", CFUNCTYPE(c_int, POINTER(_Array), POINTER(_Array), c_char)),
        ("is_finite", CFUNCTYPE(c_bool, POINTER(_Array))),
        ("note", PYFUNCTYPE(None, c_bool, c_char_p)),
    )


functions = _Functions()


def bind(address: int) -> None:
    memoryview(functions).cast("B")[:] = bytes(_Functions.from_address(address))


def is_matrix(a: Any) -> bool:
    """Whether it is a plain array that LAPACK can take without conversion."""
    import numpy

    return type(a) is numpy.ndarray and a.ndim == 2 and a.size > 0 and a.dtype.char in "fdFD" and a.dtype.isnative


def laid_out(a: Any, order: str, part: bytes = b"A") -> tuple[Any, bool]:
    """A copy in this order, or None, and whether it is finite. The part U or L has zeros in the other triangle."""
    import numpy

    copy = numpy.empty(a.shape, a.dtype, "F" if order == "F" else "C")
    status = functions.lay_out(_describe(a), _describe(copy), part)
    return None if status < 0 else copy, status > 0


def copy_of(a: Any, part: bytes = b"A") -> Any:
    """A row-major copy of a matrix, or of its triangle U or L."""
    import numpy

    copy = laid_out(a, "C", part)[0]
    if copy is not None:
        return copy
    return numpy.triu(a) if part == b"U" else numpy.tril(a) if part == b"L" else numpy.ascontiguousarray(a)


def is_finite(a: Any) -> bool:
    """False too where the library has not looked."""
    return bool(functions.is_finite(_describe(a)))


def _describe(a: Any) -> _Array:
    return _Array(a.__array_interface__["data"][0], a.shape, a.strides, a.dtype.char.encode())
