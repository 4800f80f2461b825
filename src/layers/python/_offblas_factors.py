"""The factorizations whose results SciPy splits or turns round on one thread, whatever it is given."""

from __future__ import annotations

import sys
from typing import Any

import _offblas_native as native


def split(name: str, release: tuple[int, ...], arguments: dict[str, Any]) -> Any:
    """What SciPy's function would return for a finite, column-major `a` that may be overwritten, or else None."""
    a, option = arguments.get("a"), arguments.get
    if name == "lu" and release >= (1, 11):
        return lu(a, option("permute_l", False), option("p_indices", False))
    if name == "qr" and not option("pivoting") and "lwork" not in arguments:
        return qr(a, option("mode", "full"))
    if name == "svd" and release >= (1, 18) and option("lapack_driver", "gesdd") == "gesdd":
        return svd(a, option("full_matrices", True), option("compute_uv", True))
    return None


def lapack(name: str, a: Any) -> Any:
    return sys.modules["scipy.linalg"].get_lapack_funcs(name, (a,))


def lu(a: Any, permute_l: bool, p_indices: bool) -> Any:
    import numpy

    factors, pivots, _ = lapack("getrf", a)(a, overwrite_a=True)
    order = numpy.arange(len(a))
    for row, pivot in enumerate(pivots):
        order[row], order[pivot] = order[pivot], order[row]
    places = numpy.argsort(order)
    lower, upper = native.copy_of(factors[:, : len(pivots)], b"L"), native.copy_of(factors[: len(pivots)], b"U")
    numpy.fill_diagonal(lower, 1)
    if permute_l:
        return lower[places], upper
    if p_indices:
        return places.astype(pivots.dtype), lower, upper
    permutation = numpy.zeros((len(a), len(a)), a.real.dtype)
    permutation[numpy.arange(len(a)), places] = 1
    return permutation, lower, upper


def qr(a: Any, mode: str) -> Any:
    def in_place(name: str, *arguments: Any) -> Any:
        routine = lapack(name, a)
        lwork = int(routine(*arguments, lwork=-1, overwrite_a=True)[-2][0].real)
        return routine(*arguments, lwork=lwork, overwrite_a=True)

    if mode != "economic" and (mode != "full" or a.shape[0] > a.shape[1]):
        return None
    factors, tau, _, _ = in_place("geqrf", a)
    r = native.copy_of(factors[: len(tau)], b"U")
    return in_place("orgqr", factors[:, : len(tau)], tau)[0], r


def svd(a: Any, full_matrices: bool, compute_uv: bool) -> Any:
    """NumPy's calls the same routine, but only in double precision. SciPy refuses results that its integers cannot index."""
    import numpy

    fits = (max(a.shape) ** 2 if full_matrices else a.size) < 2**31
    return tuple(numpy.linalg.svd(a, full_matrices)) if compute_uv and a.dtype.char in "dD" and fits else None
