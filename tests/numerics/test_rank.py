"""Least squares and pivoted QR at any rank and in any shape."""

import numpy as np
import pytest
import scipy.linalg
from support.lapack import cpu_q, padded
from support.matrices import assert_equal, assert_orthonormal
from support.native import DTYPES, Native, random, real_dtype, wide

every_precision = pytest.mark.parametrize("letter", "sdcz")


def of_rank(letter, m, n, rank):
    rng = np.random.default_rng(m)
    return (wide(random(rng, letter, m, rank)) @ random(rng, letter, rank, n)).astype(DTYPES[letter])


def least_squares(native, letter, family, a, b, rcond, route="gpu"):
    (m, n), real, rank = a.shape, real_dtype(letter), np.zeros(1, np.int32)
    stored, x = padded(a), padded(np.vstack([b, np.zeros((max(0, n - m), b.shape[1]), b.dtype)]))
    extra = np.zeros(n, np.int32) if family == "gelsy" else np.zeros(min(m, n), real)
    arguments = (m, n, b.shape[1], *stored.arguments, *x.arguments, extra, np.full(1, rcond, real), rank)
    assert native.lapack(letter, family, *arguments, work="Wri" if family == "gelsd" else "Wr", route=route) == 0
    stored.assert_padding_intact()
    return x.values[:n], rank[0], extra, stored.values


@every_precision
@pytest.mark.parametrize("rank", [25, 60])
@pytest.mark.parametrize(
    "family, m, n", [*((f, *s) for f in ("gelsd", "gelss") for s in ((150, 60), (60, 150))), ("gelsy", 150, 60)]
)
def test_the_solution_has_the_least_norm(native, letter, family, m, n, rank):
    a, b = of_rank(letter, m, n, rank if rank < 60 else 400), random(np.random.default_rng(1), letter, m, 3)
    x, found, values, left = least_squares(native, letter, family, a, b, 1e-4)
    expected = np.linalg.lstsq(wide(a), wide(b), rcond=1e-4)[0]
    assert found == rank and np.linalg.norm(x - expected) < 3000 * np.finfo(a.dtype).eps * np.linalg.norm(expected)
    if family == "gelss":
        assert_orthonormal(letter, left[:60].conj().T)
        assert np.allclose(np.linalg.norm(wide(a) @ left[:60].conj().T, axis=0), values, atol=1e-4 * values[0])


@pytest.mark.parametrize("family", ["gelsd", "gelss"])
def test_a_cut_off_at_the_roundoff_needs_a_clear_gap(native, family):
    a, b = of_rank("d", 150, 60, 25), np.ones((150, 1))
    eps = np.finfo(float).eps
    x, rank, values, _ = least_squares(native, "d", family, a, b, eps)
    assert rank == 25 == (values > eps * values[0]).sum() and np.allclose(x, np.linalg.pinv(a, 1e-10) @ b)
    tiny_column = of_rank("d", 150, 60, 400) * np.where(np.arange(60) == 30, 3e-15, 1)
    for doubtful, rcond in (np.vander(np.linspace(0, 1, 150), 60), eps), (tiny_column, eps), (a, -1):
        least_squares(native, "d", family, doubtful, b, rcond, route="cpu")
        assert native.last.reason == "degenerate"


def pivoted_qr(native, letter, a, fixed=()):
    (m, n), factors = a.shape, padded(a)
    jpvt, tau = np.isin(range(n), fixed).astype(np.int32), np.zeros(min(m, n), a.dtype)
    expected = np.array(fixed) + 1 if fixed else scipy.linalg.qr(a, mode="r", pivoting=True)[1] + 1
    assert native.lapack(letter, "geqp3", m, n, *factors.arguments, jpvt, tau, work="Wr") == 0
    assert_equal(letter, cpu_q(factors.values, tau) @ np.triu(factors.values)[: len(tau)], a[:, jpvt - 1])
    diagonal = abs(factors.values.diagonal())[len(fixed) :]
    assert (diagonal[1:] <= diagonal[:-1] * (1.01 if letter in "sc" else 1 + 1e-6)).all()
    return jpvt, expected


@every_precision
@pytest.mark.parametrize("m, n, rank", [(1, 5, 1), (300, 300, 600), (90, 700, 200), (320, 280, 70)])
def test_geqp3_chooses_the_cpus_columns(native, letter, m, n, rank):
    found, expected = pivoted_qr(native, letter, of_rank(letter, m, n, rank))
    count = min(m, n, rank) if letter in "dz" else 1
    assert (found[:count] == expected[:count]).all()


def test_geqp3_of_graded_and_fixed_columns_in_small_rounds(forced):
    native, rng = Native(forced, OFFBLAS_TILE_DIM="8"), np.random.default_rng(1)
    a = random(rng, "d", 50, 50) * rng.permutation(np.logspace(0, -30, 50))
    found, expected = pivoted_qr(native, "d", a)
    assert (found == expected).all()
    found, expected = pivoted_qr(native, "d", a, fixed=[3, 17, 40])
    assert (found[:3] == expected).all()
