"""gehrd, trsyl, and geev's left vectors."""

import numpy as np
import pytest
import scipy.linalg
from support.lapack import cpu_q, padded
from support.matrices import assert_equal, assert_small, output
from support.native import Native, random, real_dtype, wide

every_precision = pytest.mark.parametrize("letter", "sdcz")


@every_precision
@pytest.mark.parametrize("n, low, high", [(2, 1, 2), (150, 1, 150), (100, 12, 83)])
def test_gehrd(native, letter, n, low, high):
    a = random(np.random.default_rng(n), letter, n, n)
    a[:, : low - 1], a[high:] = np.triu(a)[:, : low - 1], np.triu(a)[high:]
    reduced, tau = padded(a), np.ones(n - 1, a.dtype)
    assert native.lapack(letter, "gehrd", n, low, high, *reduced.arguments, tau, work="W") == 0
    assert not tau[: low - 1].any() and not tau[high - 1 :].any()
    q = scipy.linalg.block_diag(1, cpu_q(reduced.values[1:], tau))
    assert_equal(letter, q @ np.triu(reduced.values, -1) @ q.conj().T, a)
    reduced.assert_padding_intact()


def sylvester(library, letter, ops, sign, a, b, c, route):
    x, scale = padded(c), np.zeros(1, real_dtype(letter))
    arguments = (*ops, sign, len(a), len(b), *padded(a).arguments, *padded(b).arguments, *x.arguments, scale)
    info = library.lapack(letter, "trsyl", *arguments, route=route)
    x.assert_padding_intact()
    return x.values, scale[0], info


@pytest.fixture(scope="module")
def in_small_blocks(forced):
    return Native(forced, OFFBLAS_TILE_DIM="50")


@every_precision
@pytest.mark.parametrize("ops, sign", [("NN", 1), ("NC", 1), ("CN", -1), ("CC", -1)])
@pytest.mark.parametrize("route", ["gpu", "cpu"])
def test_trsyl(in_small_blocks, blocked, letter, ops, sign, route):
    library, rng = in_small_blocks if route == "gpu" else blocked, np.random.default_rng(1)
    a, b = (
        scipy.linalg.schur(random(rng, letter, n, n) + shift * np.eye(n, dtype=np.int8))[0]
        for n, shift in ((171, 20), (110, 20 * sign))
    )
    c = random(rng, letter, 171, 110)
    # What lies below the subdiagonal is never read.
    unread = [(matrix + np.tril(np.full(matrix.shape, np.nan), -2)).astype(c.dtype) for matrix in (a, b)]
    x, scale, info = sylvester(library, letter, ops, sign, *unread, c, route)
    assert (scale, info) == (1, 0) and library.last.reason in ("mode-gpu", "blocked")
    a, b = (wide(matrix) if op == "N" else wide(matrix).conj().T for op, matrix in zip(ops, (a, b), strict=True))
    assert_equal(letter, a @ x + sign * x @ b, c)


@pytest.mark.parametrize("gap, size, scaled, info", [(1e-14, 1, False, 1), (1e-3, 1e307, True, 0)])
def test_an_equation_that_lapack_perturbs_or_scales_is_left_to_it(native, blocked, gap, size, scaled, info):
    """Only the last element of A is large enough to make the first pair of eigenvalues count as equal."""
    a, b = np.diag([1, *[5.0] * 198, 1e4]), np.diag([gap - 1, *[5.0] * 199])
    for library in (native, blocked):
        _, scale, found = sylvester(library, "d", "NN", 1, a, b, np.full((200, 200), float(size)), "cpu")
        assert (library.last.reason, scale < 1, found) == ("degenerate", scaled, info)


def left_vectors(native, letter, a, jobs, route="gpu"):
    n = len(a)
    left, right, w = output(letter, n, n), output(letter, n, n), np.zeros((1 if letter in "cz" else 2, n), a.dtype)
    arguments = (*jobs, n, *padded(a).arguments, *w, *left.arguments, *right.arguments)
    assert native.lapack(letter, "geev", *arguments, work="Wr", route=route) == 0
    if letter in "cz":
        return w[0], wide(left.values)
    first, u = np.flatnonzero(w[1] > 0), left.values.astype(complex)
    u[:, first] += 1j * u[:, first + 1]
    u[:, first + 1] = u[:, first].conj()
    return w[0] + 1j * w[1], u


@every_precision
def test_left_vectors_pair_up_with_later_calls(forced, letter):
    native, a = Native(forced), random(np.random.default_rng(1), letter, 160, 160)
    w, u = left_vectors(native, letter, a, "VN")
    assert_small(letter, u.conj().T @ a - w[:, None] * u.conj().T, a)
    assert np.allclose(np.linalg.norm(u, axis=0), 1, atol=1e-5) and not u[abs(u).argmax(0), range(160)].imag.any()
    assert all((left_vectors(native, letter, a, jobs)[0] == w).all() for jobs in ("NN", "NV", "VV"))


def test_a_defective_matrix_keeps_later_calls_of_its_order_on_the_cpu(forced):
    native, q = Native(forced), np.linalg.qr(random(np.random.default_rng(1), "d", 30, 30))[0]
    a = q @ np.eye(30, k=1) @ q.T
    w, _ = left_vectors(native, "d", a, "VV", route="cpu")
    assert (left_vectors(native, "d", a, "NV", route="cpu")[0] == w).all() and native.last.reason == "unsupported"
    left_vectors(native, "d", a[1:, 1:], "NV")
