"""sytrf and what uses its factors, and pstrf."""

import numpy as np
import pytest
import scipy.linalg
from support.lapack import padded
from support.matrices import assert_equal, assert_small, assert_solves
from support.native import SENTINEL, Native, random, real_dtype, wide

every_precision = pytest.mark.parametrize("letter", "sdcz")
both_triangles = pytest.mark.parametrize("uplo", "LU")


def stored(a, uplo):
    """One triangle, with sentinels in the other."""
    mask = np.tri(len(a), dtype=bool)
    return padded(np.where(mask if uplo == "L" else mask.T, a, SENTINEL).astype(a.dtype))


def other_triangle(matrix, uplo):
    return matrix.values[
        np.triu_indices(len(matrix.values), 1) if uplo == "L" else np.tril_indices(len(matrix.values), -1)
    ]


def indefinite(rng, letter, n, hermitian=False):
    """A saddle point matrix, whose block of zeros calls for pivots of order 2."""
    a = random(rng, letter, n, n)
    a = a + (a.conj().T if hermitian else a.T)
    a[n - n // 3 :, n - n // 3 :] = 0
    return a


@every_precision
@both_triangles
@pytest.mark.parametrize("n, nrhs", [(1, 1), (7, 20), (300, 2), (300, 40)])
def test_sysv_leaves_factors_that_the_cpu_can_use(native, letter, uplo, n, nrhs):
    rng = np.random.default_rng(n)
    a, b, ipiv = indefinite(rng, letter, n), random(rng, letter, n, nrhs), np.zeros(n, np.int32)
    factors, x = stored(a, uplo), padded(b)
    assert native.lapack(letter, "sysv", uplo, n, nrhs, *factors.arguments, ipiv, *x.arguments, work="W") == 0
    assert_solves(letter, a, x.values, b)
    again, pivots = stored(a, uplo), np.zeros(n, np.int32)
    assert native.lapack(letter, "sytrf", uplo, n, *again.arguments, pivots, work="W") == 0
    assert (again.storage == factors.storage).all() and (pivots == ipiv).all() and (n < 300 or (ipiv < 0).any())
    (sytrs,) = scipy.linalg.get_lapack_funcs(["sytrs"], [a])
    assert_solves(letter, a, sytrs(factors.values, ipiv, b, lower=uplo == "L")[0], b)
    assert (other_triangle(factors, uplo) == SENTINEL).all()
    factors.assert_padding_intact()


def cpus_factors(letter, kind, uplo, n):
    a = indefinite(np.random.default_rng(1), letter, n, kind == "he")
    factored, ipiv, _ = scipy.linalg.get_lapack_funcs(kind + "trf", [a])(a, lower=uplo == "L", lwork=64 * n)
    return a, stored(factored, uplo), ipiv


def assert_inverts(library, letter, kind, uplo, n, route):
    (a, factors, ipiv), b = cpus_factors(letter, kind, uplo, n), random(np.random.default_rng(2), letter, n, 3)
    assert library.lapack(letter, kind + "tri", uplo, n, *factors.arguments, ipiv, work="w", route=route) == 0
    assert library.last.reason in ("mode-gpu", "blocked") and (other_triangle(factors, uplo) == SENTINEL).all()
    half = wide(np.tril(factors.values, -1) if uplo == "L" else np.triu(factors.values, 1))
    inverse = half + (half.conj().T if kind == "he" else half.T) + np.diag(factors.values.diagonal())
    assert_small(letter, a @ (inverse @ b) - b, a, inverse)


every_kind = pytest.mark.parametrize("letter, kind", [*((letter, "sy") for letter in "sdcz"), ("c", "he"), ("z", "he")])


@both_triangles
@every_kind
@pytest.mark.parametrize("route", ["gpu", "cpu"])
def test_solving_with_the_cpus_factors(native, blocked, letter, kind, uplo, route):
    library, n = native if route == "gpu" else blocked, 290
    (a, factors, ipiv), b = cpus_factors(letter, kind, uplo, n), random(np.random.default_rng(2), letter, n, 130)
    x, before = padded(b), factors.storage.copy()
    assert library.lapack(letter, kind + "trs", uplo, n, 130, *factors.arguments, ipiv, *x.arguments, route=route) == 0
    assert library.last.reason in ("mode-gpu", "blocked") and (factors.storage == before).all()
    assert_solves(letter, a, x.values, b)


@both_triangles
@every_kind
def test_inverting_with_the_cpus_factors(native, letter, kind, uplo):
    assert_inverts(native, letter, kind, uplo, 290, "gpu")


@pytest.mark.parametrize("letter, kind, uplo, n", [("d", "sy", "U", 2520), ("z", "he", "L", 1780)])
def test_a_large_inverse_on_the_cpu_is_blocked(blocked, letter, kind, uplo, n):
    assert_inverts(blocked, letter, kind, uplo, n, "cpu")


def test_a_singular_matrix_gets_the_cpus_info(native):
    a, ipiv = np.diag([1.0, 0, 2]), np.zeros(3, np.int32)
    assert native.lapack("d", "sytrf", "L", 3, a, 3, ipiv, work="W", route="cpu") == 2
    assert native.lapack("d", "sytri", "L", 3, a, 3, ipiv, work="w", route="cpu") == 2


def pivoted_cholesky(native, letter, uplo, a, tolerance=-1, route="gpu"):
    n, factor = len(a), stored(a, uplo)
    piv, rank, tol = np.zeros(n, np.int32), np.zeros(1, np.int32), np.full(1, tolerance, real_dtype(letter))
    info = native.lapack(letter, "pstrf", uplo, n, *factor.arguments, piv, rank, tol, work="w", route=route)
    assert info == (rank[0] < n) and (other_triangle(factor, uplo) == SENTINEL).all()
    return np.tril(factor.values if uplo == "L" else factor.values.conj().T)[:, : rank[0]], piv - 1


@every_precision
@both_triangles
@pytest.mark.parametrize("n, rank", [(1, 1), (40, 40), (600, 600), (600, 90)])
def test_pstrf_finds_the_rank_and_the_largest_pivots(native, letter, uplo, n, rank):
    g = wide(random(np.random.default_rng(n), letter, n, rank if rank < n else 2 * n))
    a = (g @ g.conj().T).astype(random(np.random.default_rng(), letter, 1).dtype)
    lower, order = pivoted_cholesky(native, letter, uplo, a)
    assert lower.shape[1] == rank and sorted(order) == list(range(n))
    assert_equal(letter, wide(lower) @ lower.conj().T, a[np.ix_(order, order)])
    if letter in "dz":
        assert (order == scipy.linalg.get_lapack_funcs("pstrf", [a])(a, lower=True)[1] - 1).all()


def test_pstrf_stops_at_the_tolerance_in_small_rounds(forced):
    points = np.random.default_rng(1).random(80)
    a = np.exp(-np.abs(np.subtract.outer(points, points)) * 3)
    lower, order = pivoted_cholesky(Native(forced, OFFBLAS_TILE_DIM="8"), "d", "L", a, 0.1)
    _, expected, rank, _ = scipy.linalg.lapack.dpstrf(a, tol=0.1, lower=True)
    assert lower.shape[1] == rank < 40 and (order == expected - 1).all()


def test_pstrf_leaves_to_the_cpu_a_matrix_whose_rounds_find_one_pivot_each(native):
    pivoted_cholesky(native, "d", "L", np.eye(400) + 1, route="cpu")
    assert native.last.reason == "unsupported"
