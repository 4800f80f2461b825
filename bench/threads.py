"""Many threads that call at once, whose throughput offblas must not lower."""

import itertools
import os
import sys
from collections.abc import Iterator

from common import HERE, RUN, WARM, Row, output

ORDERS = [256, 512, 2048]
# Prints the seconds and the offloaded calls. A trace would cost the smallest products too much.
SCRIPT = """
import concurrent.futures, numpy, offblas, os, sys, time
def offloaded():
    return sum(row.gpu_calls for row in offblas.counters().values()) if "offblas" in os.getenv("LD_PRELOAD", "") else 0
a = numpy.ones((int(sys.argv[1]),) * 2)
a @ a
before, start = offloaded(), time.perf_counter()
with concurrent.futures.ThreadPoolExecutor(16) as pool:
    assert all(pool.map(lambda _: (a @ a)[-1, -1] == len(a), range(int(sys.argv[2]))))
print(time.perf_counter() - start, offloaded() - before)
"""


def least(command: list[str], **variables: str) -> list[float]:
    return min([float(word) for word in output(command, **variables).split()] for _ in range(2))


def threads() -> Iterator[Row]:
    for order, each in itertools.product(ORDERS, ["1", str(len(os.sched_getaffinity(0)))]):
        count = int(5e10 / order**3) + 16
        command = [sys.executable, "-c", SCRIPT, str(order), str(count)]
        variables = {"OPENBLAS_NUM_THREADS": each, "PYTHONPATH": str(HERE.parent / "python"), **WARM}
        (plain, _), (ours, offloaded) = (least(prefix + command, **variables) for prefix in ([], RUN))
        measured = f"openblas {plain:.2f}, offblas {ours:.2f} s; {offloaded:.0f} of {count} offloaded"
        met = ours <= plain and (offloaded > 0 or order < ORDERS[-1])
        yield Row(f"16 threads of order {order}, {each} for each", measured, f"{plain / ours:.2f}× openblas", "1×", met)
