"""Makes LAPACK calls, and rebuilds a matrix from the factors that they return."""

import numpy as np
import scipy.linalg

from support.matrices import assert_equal, assert_orthonormal, assert_small, output
from support.native import SENTINEL, Padded, real_dtype, wide


def padded(values):
    return Padded(values, 1)


def times_lu(lu, pivots):
    k = len(pivots)
    product = (np.tril(wide(lu), -1)[:, :k] + np.eye(len(lu), k)) @ np.triu(wide(lu))[:k]
    for row in reversed(range(k)):
        product[[row, pivots[row] - 1]] = product[[pivots[row] - 1, row]]
    return product


def cpu_q(factors, tau):
    """The CPU's orgqr, which shows that the stored format is LAPACK's."""
    (orgqr,) = scipy.linalg.get_lapack_funcs(["orgqr"], [factors])
    return wide(orgqr(factors[:, : len(tau)], tau, lwork=64 * len(factors))[0])


def assert_eigenpairs(letter, a, w, z):
    assert (np.diff(w) >= 0).all()
    assert_orthonormal(letter, z)
    assert_small(letter, wide(a) @ z - wide(z) * w, a)


def general_eigenpairs(native, letter, a, job="V"):
    n = len(a)
    stored, vectors, w = padded(a), output(letter, n, n), np.zeros((1 if letter in "cz" else 2, n), a.dtype)
    arguments = (*stored.arguments, *w, np.zeros(1), 1, *vectors.arguments)
    assert native.lapack(letter, "geev", "N", job, n, *arguments, work="Wr") == 0
    assert native.last.route == "cpu" or not stored.values.diagonal().any()
    if letter in "cz":
        return w[0], wide(vectors.values)
    first, z = np.flatnonzero(w[1] > 0), vectors.values.astype(complex)
    assert (w[0, first] == w[0, first + 1]).all() and (w[1, first] == -w[1, first + 1]).all()
    z[:, first] += 1j * z[:, first + 1]
    z[:, first + 1] = z[:, first].conj()
    return w[0] + 1j * w[1], z


def decompose(native, letter, a, family, jobs):
    """U, the singular values and Vᴴ, from wherever the jobs put them."""
    (m, n), k = a.shape, min(a.shape)
    left, right = jobs if family == "gesvd" else 2 * jobs if jobs != "O" else "OA" if m >= n else "AO"
    stored, s = padded(a), np.zeros(k, real_dtype(letter))
    u, vh = output(letter, m, m if left == "A" else k), output(letter, n if right == "A" else k, n)
    arguments = (*jobs, m, n, *stored.arguments, s, *u.arguments, *vh.arguments)
    assert native.lapack(letter, family, *arguments, work="Wri" if family == "gesdd" else "Wr") == 0
    for job, matrix in ((left, u), (right, vh)):
        matrix.assert_padding_intact()
        assert job in "AS" or (matrix.values == SENTINEL).all()
    assert "O" in jobs or native.last.route == "cpu" or not stored.values.diagonal().any()
    places = {"N": (None, None), "O": (stored.values[:, :k], stored.values[:k])}
    return places.get(left, [u.values])[0], s, places.get(right, [vh.values])[-1]


def assert_svd(letter, a, u, s, vh):
    assert (np.diff(s) <= 0).all() and s[-1] >= 0
    assert_orthonormal(letter, u)
    assert_orthonormal(letter, vh.conj().T)
    assert_equal(letter, wide(u[:, : len(s)]) * s @ vh[: len(s)], a)
