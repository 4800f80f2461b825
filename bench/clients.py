"""Prints "name milliseconds" for the NumPy calls that the arguments name: the median of warm runs, each result checked.

With the argument `cupy` they are rewritten for CuPy, with the copies to the GPU and back.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

N = 4096
RUNS = 7

rng = np.random.default_rng(1)
a, b, x = rng.standard_normal((N, N)), rng.standard_normal((N, N)), rng.standard_normal(N)
s = a + a.T


def apply(*factors: Any) -> Any:
    """Their product with x, by no BLAS, whose threads would go on spinning into the next timing."""
    return np.einsum("ij,j", factors[0], apply(*factors[1:])) if factors else x


def measure(
    name: str, call: Callable[..., Any], inputs: list[Any], residual: Callable[..., Any], tolerance: float = 1e-6
) -> None:
    if name not in sys.argv:
        return
    times: list[float] = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        results = [to_host(result) for result in call(*map(xp.asarray, inputs))]
        times.append(time.perf_counter() - start)
        np.testing.assert_allclose(residual(*results), 0, atol=tolerance)
        del results
    print(name, 1000 * statistics.median(times[1:]))


xp: Any = np
to_host: Callable[[Any], Any] = np.asarray
if "cupy" in sys.argv:
    import cupy

    xp, to_host = cupy, cupy.asnumpy

measure("product", lambda a, b: [a @ b], [a, b], lambda c: apply(c) - apply(a, b), 1e-8)
measure("solve", lambda a, b: [xp.linalg.solve(a, b)], [a, b], lambda c: apply(a, c) - apply(b))
measure("eigh", xp.linalg.eigh, [s], lambda w, v: apply(v * w, v.T) - apply(s))
measure("svd", xp.linalg.svd, [a], lambda u, d, vt: apply(u * d, vt) - apply(a))
