"""cuBLAS's emulation of doubles, asked for by offblas's setting or by cuBLAS's own variable."""

import sys

import numpy as np
from support.harness import OFFLOADED, Line
from support.level3 import Case, assert_product, check
from support.matrices import norm
from support.native import THRESHOLD, Native, random

CLIENT = """
import numpy as np
a, b, y, z, special = np.load("given.npz").values()
np.savez("found.npz", a @ b, y @ z, np.linalg.solve(a, b), special @ b, np.where(np.isinf(special), 1, special) @ b)
"""


def test_emulated_doubles_are_as_accurate_and_take_only_finite_input(forced):
    native, rng = Native(forced, OFFBLAS_FP64_EMULATION="on"), np.random.default_rng(8)
    for case in [
        Case("dgemm", 1100, 900, 1000, "NT"),
        Case("zherk", 0, 600, 500, "UC"),
        Case("dtrsm", 700, 600, 0, "LLNN"),
    ]:
        check(native, rng, case)
        assert native.fields["emulated"] == "1"
    a, c = np.full(100, np.inf), np.zeros(100)
    line = native.call("dgemm", "N", "N", 10, 10, 10, 1.0, a, 10, a, 10, 0.0, c, 10, route="cpu")
    assert line.reason == "extreme-values" and (c == np.inf).all()


def test_cublas_own_variable_keeps_accuracy_and_special_values(forced, on_gpu, tmp_path):
    n, rng = 1000, np.random.default_rng(9)
    a, b, y, z, special = (random(rng, letter, n, n) for letter in "ddzzd")
    a *= np.logspace(-6, 6, n)[:, None]
    special[3, 5], special[7, 9] = np.inf, np.nan
    np.savez(tmp_path / "given.npz", a, b, y, z, special)

    def results(value):
        variables = {"CUBLAS_EMULATE_DOUBLE_PRECISION": value, "CUBLAS_EMULATION_STRATEGY": "eager"}
        trace = forced.run(sys.executable, "-c", CLIENT, cwd=tmp_path, **variables).trace
        others = [Line("zgemm", "gpu", "mode-gpu"), Line("dgesv", "gpu", "mode-gpu")]
        assert trace == {OFFLOADED: 2, Line("dgemm", "cpu", "extreme-values"): 1} | dict.fromkeys(others, 1)
        with np.load(tmp_path / "found.npz") as found:
            return list(found.values())

    real, complex_, solution, spread, only_nan = results(1)
    # Other bits show that the variable took effect.
    assert (real != results(0)[0]).any() == on_gpu
    assert_product(real, 1, a, b, 0, np.zeros(1))
    assert_product(complex_, 1, y, z, 0, np.zeros(1))
    assert norm(a @ solution - b) <= THRESHOLD * np.finfo(float).eps * norm(a) * norm(solution)
    assert (spread[3] == np.inf * b[5]).all() and np.isnan(spread[7]).all()
    assert np.isnan(only_nan[7]).all()
    for found in (spread, only_nan):
        assert_product(np.delete(found, [3, 7], 0), 1, np.delete(special, [3, 7], 0), b, 0, np.zeros(1))
