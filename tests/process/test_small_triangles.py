"""A small trsm or trmm, which OpenBLAS would give to all its threads, and a potrs for one vector."""

import sys

import numpy as np
import pytest
from support.lapack import padded
from support.matrices import Triangle, assert_solves, hermitian
from support.native import random

SCRIPT = """
import itertools, pathlib, re, threadpoolctl, time, numpy as np
from scipy.linalg import blas

def wakings():
    others = [task for task in pathlib.Path("/proc/self/task").iterdir() if task.name != task.parent.parent.resolve().name]
    return sum(int(re.search(r"^voluntary_ctxt_switches:\\s*(\\d+)", (task / "status").read_text(), re.M)[1]) for task in others)

threadpoolctl.threadpool_limits(12)
time.sleep(0.3)
rng, before = np.random.default_rng(1), wakings()
for dtype, side, lower, op, _ in itertools.product("fd", (0, 1), (0, 1), (0, 1, 2), range(5)):
    def random(*shape):
        return rng.random(shape).astype(dtype, order="F")
    a, b = random(7, 7) + 7 * np.eye(7, dtype=dtype), random(*[(7, 301), (301, 7)][side])
    trsm, trmm = blas.get_blas_funcs(["trsm", "trmm"], [a])
    options = {"side": side, "lower": lower, "trans_a": op}
    t = np.tril(a) if lower else np.triu(a)
    t = t.T if op else t
    product = trmm(2, a, b, **options)
    assert np.allclose(product, 2 * np.einsum("ij,jk", *[(t, b), (b, t)][side]), atol=1e-4)
    if side and lower == bool(op):
        assert np.allclose(trsm(0.5, a, product, **options), b, atol=1e-4)
print(wakings() - before)
"""


@pytest.mark.parametrize("trace", [False, True])
def test_they_are_right_and_wake_no_thread(no_gpu, trace):
    def wakings(**variables):
        threads = {"OPENBLAS_THREAD_TIMEOUT": 4}
        return int(no_gpu.run(sys.executable, "-c", SCRIPT, trace=trace, **threads, **variables).stdout)

    assert wakings() < 10 < wakings(OFFBLAS_GPU_DISABLED_DTRSM=1, OFFBLAS_GPU_DISABLED_STRMM=1)


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("uplo", "UL")
def test_potrs_for_one_vector(blocked, letter, uplo):
    rng, n = np.random.default_rng(1), 1100
    a, b = hermitian(rng, letter, "random", n), random(rng, letter, n, 1)
    lower, x = np.linalg.cholesky(a), padded(b)
    factor = Triangle(lower if uplo == "L" else lower.conj().T, uplo)
    assert blocked.lapack(letter, "potrs", uplo, n, 1, *factor.arguments, *x.arguments, route="cpu") == 0
    assert blocked.last.reason == "blocked"
    x.assert_padding_intact()
    assert_solves(letter, a, x.values, b)
