"""Wraps functions of scipy.linalg, to copy and check their large arguments on several threads."""

from __future__ import annotations

import functools
import inspect
import sys
from types import ModuleType
from typing import Any, Callable

import _offblas_factors
import _offblas_native as native

Function = Callable[..., Any]

# Each function's matrices. One with an `overwrite_` parameter is copied, and the others are only read.
MATRICES = {
    "solve": ("a", "b"),
    "inv": ("a",),
    "cho_solve": ("c_and_lower", "b"),
    "solve_triangular": ("a", "b"),
    "cholesky": ("a",),
    "cho_factor": ("a",),
    "lu_factor": ("a",),
    "lu": ("a",),
    "eigh": ("a", "b"),
    "svd": ("a",),
    "qr": ("a",),
}
# From these releases on, SciPy returns row-major results unless it is allowed to overwrite.
ROW_MAJOR_FROM = {"solve": (1, 17), "inv": (1, 17), "qr": (1, 18)}
NEVER = (sys.maxsize, 0)


def install(linalg: ModuleType) -> str:
    """Returns what the status should say."""
    # From 1.18 these two take either order as it is.
    for name in MATRICES.keys() - ({"cholesky", "cho_factor"} if scipy_release() >= (1, 18) else set()):
        setattr(linalg, name, wrapped(getattr(linalg, name)))
    return f"SciPy {sys.modules['scipy'].__version__}"


def scipy_release() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["scipy"].__version__.split(".")[:2]))


def wrapped(function: Function) -> Function:
    least = native.LEAST_BYTES

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        for argument in args:
            if getattr(argument[0] if type(argument) is tuple and argument else argument, "nbytes", 0) >= least:
                return call_large(function, args, kwargs)
        return function(*args, **kwargs)

    # Pickle finds a function by its module, and the private one keeps the original.
    wrapper.__module__ = "scipy.linalg"
    return wrapper


def call_large(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name, signature = function.__name__, inspect.signature(function)
    try:
        call = signature.bind(*args, **kwargs)
    except TypeError:
        return function(*args, **kwargs)
    arguments, given = call.arguments, dict(call.arguments)
    if not all(lay_out(arguments, matrix, signature, given.get("check_finite", True)) for matrix in MATRICES[name]):
        return function(*args, **kwargs)
    arguments["check_finite"] = False
    release = scipy_release()
    result = _offblas_factors.split(name, release, arguments)
    if result is None:
        result = function(*call.args, **call.kwargs)
    if release < ROW_MAJOR_FROM.get(name, NEVER) or given.get("overwrite_a") or given.get("overwrite_b"):
        return result
    return tuple(map(row_major, result)) if type(result) is tuple else row_major(result)


def row_major(a: Any) -> Any:
    return native.copy_of(a) if native.is_matrix(a) and not a.flags.c_contiguous else a


def lay_out(arguments: dict[str, Any], name: str, signature: inspect.Signature, checks: bool) -> bool:
    """Puts an argument in the order that LAPACK needs. False leaves the whole call, and any error, to SciPy."""
    import numpy

    given: Any = arguments.get(name)
    is_pair = name == "c_and_lower"
    if is_pair and not (type(given) is tuple and len(given) == 2):
        return False
    a = given[0] if is_pair else given
    if not native.is_matrix(a):
        is_vector = name == "b" and type(a) is numpy.ndarray and a.ndim == 1 and a.dtype.char in "fdFD"
        return bool(numpy.isfinite(a).all()) if is_vector else name == "b" and a is None
    if is_pair and a.flags.c_contiguous and a.dtype.kind == "f":
        a, _ = given = arguments[name] = a.T, not given[1]
    overwrite = f"overwrite_{name}"
    is_copied = overwrite in signature.parameters
    # solve_triangular takes a row-major triangle as the transpose of another.
    is_usable = a.flags.f_contiguous or (a.flags.c_contiguous and not is_copied and not is_pair)
    if is_usable and (not is_copied or (arguments.get(overwrite) and a.flags.writeable)):
        return not checks or native.is_finite(a)
    copy, is_finite = native.laid_out(a, "F")
    arguments[name] = (copy, given[1]) if is_pair else copy
    if is_copied:
        arguments[overwrite] = True
    return is_finite
