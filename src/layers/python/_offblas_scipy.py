"""Wraps functions of scipy.linalg, to copy and check their large arguments on several threads."""

from __future__ import annotations

import functools
import inspect
import sys
from types import ModuleType
from typing import Any, Callable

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


def install(linalg: ModuleType) -> str:
    """Returns what the status should say."""
    for name in MATRICES:
        setattr(linalg, name, wrapped(getattr(linalg, name)))
    return f"SciPy {sys.modules['scipy'].__version__}"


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
    signature = inspect.signature(function)
    try:
        call = signature.bind(*args, **kwargs)
    except TypeError:
        return function(*args, **kwargs)
    arguments = call.arguments
    checks = arguments.get("check_finite", True)
    verdicts = [lay_out(arguments, name, signature, checks) for name in MATRICES[function.__name__]]
    if not all(verdicts):
        return function(*args, **kwargs)
    arguments["check_finite"] = False
    if function.__name__ == "lu" and "p_indices" in signature.parameters:
        return lu(arguments["a"], arguments.get("permute_l", False), arguments.get("p_indices", False))
    return function(*call.args, **call.kwargs)


def lay_out(arguments: dict[str, Any], name: str, signature: inspect.Signature, checks: bool) -> bool:
    """Puts an argument in the order that LAPACK needs. False leaves the whole call, and any error, to SciPy."""
    import numpy

    given = arguments.get(name)
    is_pair = name == "c_and_lower" and type(given) is tuple and len(given) == 2
    a: Any = given[0] if is_pair else given  # type: ignore[index]
    if not native.is_matrix(a):
        is_vector = name == "b" and type(a) is numpy.ndarray and a.ndim == 1 and a.dtype.char in "fdFD"
        return bool(numpy.isfinite(a).all()) if is_vector else name == "b" and a is None
    overwrite = f"overwrite_{name}"
    is_copied = overwrite in signature.parameters
    # solve_triangular takes a row-major triangle as the transpose of another.
    is_usable = a.flags.f_contiguous or (a.flags.c_contiguous and not is_copied and not is_pair)
    if is_usable and (not is_copied or (arguments.get(overwrite) and a.flags.writeable)):
        return not checks or native.is_finite(a)
    copy, is_finite = native.laid_out(a, "F")
    arguments[name] = (copy, given[1]) if is_pair else copy  # type: ignore[index]
    if is_copied:
        arguments[overwrite] = True
    return is_finite


def lu(a: Any, permute_l: bool, p_indices: bool) -> tuple[Any, ...]:
    """SciPy's own turns the matrix round twice and splits it, on one thread, whatever it is given."""
    import numpy

    (getrf,) = sys.modules["scipy.linalg"].get_lapack_funcs(("getrf",), (a,))
    factors, pivots, _ = getrf(a, overwrite_a=True)
    (rows, _), order = a.shape, list(range(len(a)))
    for row, pivot in enumerate(pivots.tolist()):
        order[row], order[pivot] = order[pivot], order[row]
    places = numpy.argsort(order)
    lower, upper = triangle(factors[:, : len(pivots)], b"L"), triangle(factors[: len(pivots)], b"U")
    numpy.fill_diagonal(lower, 1)
    if permute_l:
        return lower[places], upper
    if p_indices:
        return places.astype(pivots.dtype), lower, upper
    permutation = numpy.zeros((rows, rows), a.real.dtype)
    permutation[numpy.arange(rows), places] = 1
    return permutation, lower, upper


def triangle(a: Any, part: bytes) -> Any:
    import numpy

    copy = native.laid_out(a, "C", part)[0]
    return copy if copy is not None else (numpy.triu if part == b"U" else numpy.tril)(a)
