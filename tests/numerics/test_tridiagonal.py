"""sytrd, orgtr and ormtr, against the CPU's own."""

import numpy as np
import pytest
import scipy.linalg
from support.harness import lapack_names
from support.lapack import padded
from support.matrices import Triangle, assert_equal, assert_orthonormal
from support.native import Native, random, real_dtype, wide


def family(letter, name):
    return lapack_names(letter, name)[0][1:]


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("uplo", "UL")
@pytest.mark.parametrize("n", [2, 151])
def test_the_reduction_and_its_q(native, letter, uplo, n):
    rng = np.random.default_rng(n)
    half = random(rng, letter, n, n)
    a = half + half.conj().T + 9 * np.eye(n, dtype=np.int8)
    reduced, tau = Triangle(a, uplo), np.zeros(n - 1, a.dtype)
    d, e = np.zeros(n, real_dtype(letter)), np.zeros(n - 1, real_dtype(letter))
    assert native.lapack(letter, family(letter, "sytrd"), uplo, n, *reduced.arguments, d, e, tau, work="W") == 0
    stored = reduced.result()
    assert (stored.diagonal() == d).all() and (stored.diagonal(1 if uplo == "U" else -1) == e).all()
    if letter in "dz":
        (on_cpu,) = scipy.linalg.get_lapack_funcs([family(letter, "sytrd")], [a])
        assert np.allclose(e, on_cpu(a, lower=uplo == "L")[2])

    formed = padded(reduced.values)
    assert native.lapack(letter, family(letter, "orgtr"), uplo, n, *formed.arguments, tau, work="W") == 0
    formed.assert_padding_intact()
    q = wide(formed.values)
    assert_orthonormal(letter, q)
    assert_equal(letter, q @ (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)) @ q.conj().T, a)

    for side, shape in [("L", (n, 7)), ("R", (40, n))]:
        for trans, factor in [("N", q), ("C" if letter in "cz" else "T", q.conj().T)]:
            c = random(rng, letter, *shape)
            result = padded(c)
            arguments = (side, uplo, trans, *shape, *reduced.arguments, tau, *result.arguments)
            assert native.lapack(letter, family(letter, "ormtr"), *arguments, work="W") == 0
            result.assert_padding_intact()
            assert_equal(letter, result.values, factor @ c if side == "L" else c @ factor)


def test_a_graded_matrix_keeps_the_cpus_reduction(forced):
    native, n = Native(forced), 100
    a, vectors = np.diag(np.logspace(-20, 0, n)), np.zeros((3, n))
    assert native.lapack("d", "sytrd", "U", n, a, n, *vectors, work="W", route="cpu") == 0
    assert native.last.reason == "graded"
