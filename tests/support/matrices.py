"""Test matrices, and LAPACK's measures of a result."""

import numpy as np

from support.native import DTYPES, SENTINEL, THRESHOLD, Padded, random, wide

KINDS = ["random", "graded", "clustered", "rank-deficient"]


def unitary_times(rng, letter, matrix):
    """Mixes the rows with a few reflections, in quadratic time."""
    for v in wide(random(rng, letter, len(matrix), 3)).T:
        matrix = matrix - np.outer(v, v.conj() @ matrix) * (2 / np.vdot(v, v).real)
    return matrix


def spectrum(letter, kind, count):
    eps = np.finfo(DTYPES[letter]).eps
    return {
        "graded": np.geomspace(1, np.sqrt(eps) * 4, count),
        "clustered": 1 + (np.arange(count) % 3) + eps * (np.arange(count) % 7),
        "rank-deficient": np.where(np.arange(count) < count // 2, np.linspace(1, 2, count), 0),
    }[kind]


def general(rng, letter, kind, m, n):
    if kind == "random":
        return random(rng, letter, m, n)
    core = np.eye(m, n) * np.resize(spectrum(letter, kind, min(m, n)), n)
    return unitary_times(rng, letter, unitary_times(rng, letter, core).T).T.astype(DTYPES[letter])


def hermitian(rng, letter, kind, n):
    """Positive semidefinite, and definite unless it is rank-deficient."""
    if kind == "random":
        a = random(rng, letter, n, n) + 2 * np.sqrt(n) * np.eye(n)
    else:
        half = unitary_times(rng, letter, np.diag(np.sqrt(spectrum(letter, kind, n))))
        a = half @ half.conj().T
    return ((a + a.conj().T) / 2).astype(DTYPES[letter])


class Triangle(Padded):
    """One triangle of a matrix, with NaN in the other, which must be neither read nor written."""

    def __init__(self, values, uplo, unit=False):
        lower = np.tri(len(values), k=-unit, dtype=bool)
        self.stored = lower if uplo == "L" else lower.T
        super().__init__(np.where(self.stored, values, np.nan), 3)

    def result(self):
        self.assert_padding_intact()
        assert np.isnan(self.values[~self.stored]).all()
        return wide(np.where(self.stored, self.values, 0))


def output(letter, rows, cols):
    return Padded(np.full((rows, cols), SENTINEL, DTYPES[letter]), 2)


def norm(matrix):
    return np.abs(wide(matrix)).sum(axis=0).max()


def assert_small(letter, residual, *scales):
    """The residual in units of roundoff, for the problem's size and scale."""
    ratio = norm(residual) / (max(residual.shape) * np.finfo(DTYPES[letter]).eps)
    for scale in scales:
        ratio /= norm(scale) or 1
    assert ratio < THRESHOLD


def assert_equal(letter, found, a):
    assert_small(letter, found - a, a)


def assert_orthonormal(letter, q):
    assert_small(letter, wide(q).conj().T @ wide(q) - np.eye(q.shape[1]))


def assert_solves(letter, a, x, b):
    assert_small(letter, wide(a) @ wide(x) - b, a, x)
