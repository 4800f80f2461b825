"""A decomposition that the device gets wrong never reaches the program. tests/faults.rs corrupts every output."""

import sys

import pytest
from support.harness import Line

PROGRAM = """
import numpy as np, scipy.linalg as linalg
a = np.random.default_rng(1).uniform(-1, 1, (150, 150)).astype(np.float32)
a = (a + a.T + 30 * np.eye(150, dtype=np.float32)) / 30
def product(*factors):
    return np.einsum(*[x for at, f in enumerate(factors) for x in (f.astype(complex), [at, at + 1])], optimize=False)
{}
assert abs(found - a).max() < 1e-4
"""


@pytest.mark.parametrize(
    "routine, code",
    [
        ("sgetrf", "lu, p = linalg.lu_factor(a); found = product(np.tril(lu, -1) + np.eye(150), np.triu(lu))"),
        ("spotrf", "u = linalg.cholesky(a); found = product(u.T, u)"),
        ("sgeqrf", "found = product(*linalg.qr(a))"),
        ("ssyevd", "w, v = linalg.eigh(a, driver='evd'); found = product(v * w, v.T)"),
        ("sgesdd", "u, s, vh = linalg.svd(a); found = product(u * s, vh)"),
    ],
)
def test_a_corrupt_result_goes_to_the_cpu(emulated, routine, code):
    result = emulated.run(sys.executable, "-c", PROGRAM.format(code), EMULATED_FAULT="corrupt:0")
    assert result.trace[Line(routine, "cpu", "failed-check")] == 1 and result.stderr == ""


@pytest.mark.parametrize("dtype, least, tiny", [("float32", -12, 1e-22), ("float64", -100, 1e-160)])
@pytest.mark.parametrize("n", [400, 1500])
def test_eigenvectors_are_orthogonal_where_cusolvers_are_not(real_gpu, dtype, least, tiny, n):
    script = f"""
import numpy as np, scipy.linalg
b, d = np.random.default_rng(0).standard_normal(({n}, {n})), np.logspace(0, {least}, {n})
graded = d[:, None] * (b @ b.T / {n}) * d
for a in (graded, graded - np.diag(graded.diagonal()), np.diag(np.linspace(1, 2, {n})) + {tiny} * (b + b.T)):
    v = scipy.linalg.eigh(a.astype("{dtype}"), driver="evd")[1].astype(float)
    assert abs(v.T @ v - np.eye({n})).max() < 10 * {n} * np.finfo("{dtype}").eps
"""
    trace = real_gpu.run(sys.executable, "-c", script).trace
    reasons = {line.reason: count for line, count in trace.items() if line.routine.endswith("syevd")}
    print(dtype, n, reasons)
    assert reasons["graded"] == 1 and reasons.get("failed-check", 0) + reasons.get("mode-gpu", 0) == 2


@pytest.mark.parametrize("dtype, least", [("float32", -12), ("float64", -100)])
def test_the_q_of_a_tridiagonal_form_is_orthogonal_with_tiny_columns(forced, dtype, least):
    script = f"""
import numpy as np, scipy.linalg
b, d = np.random.default_rng(0).standard_normal((400, 400)), np.logspace(0, {least}, 400)
a = (d[:, None] * (b + b.T) * d * (1 - np.eye(400))).astype("{dtype}")
stored, _, _, tau, _ = scipy.linalg.get_lapack_funcs("sytrd", [a])(a, lower=1)
lengths = 1 + (np.tril(stored.astype(float), -2) ** 2).sum(axis=0)[:-1]
assert abs(tau * (tau * lengths - 2)).max() < 4000 * np.finfo("{dtype}").eps
"""
    trace = forced.run(sys.executable, "-c", script).trace
    assert {line.reason for line in trace if line.routine.endswith("sytrd")} & {"mode-gpu", "failed-check"}


def test_the_stages_of_a_call_that_has_failed_its_check_stay_on_the_cpu(emulated):
    code = "w, v = linalg.eigh(a, driver='evd'); found = product(v * w, v.T)"
    trace = emulated.run(sys.executable, "-c", PROGRAM.format(code), EMULATED_FAULT="corrupt:0").trace
    assert {line.route for line in trace} == {"cpu"}
