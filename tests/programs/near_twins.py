"""Products of each order that differ in one thing at a time. Prints how many of each kind were offloaded."""

import ctypes

import numpy as np
import offblas

library, openblas = ctypes.CDLL(None), ctypes.CDLL("libopenblas.so.0")
# Each is likelier than the last to be offloaded: alpha, beta, threads and the mode.
KINDS = [(0, 1, 2, "auto"), (1, 1, 2, "auto"), (1, 0, 2, "auto"), (1, 0, 1, "auto"), (1, 0, 1, "gpu")]


def offloaded():
    return sum(row.gpu_calls for row in offblas.counters().values())


def is_offloaded(order, alpha, beta, threads, mode):
    openblas.openblas_set_num_threads(threads)
    a, c, n, before = np.ones((order, order)), np.ones((order, order)), np.array(order, np.int32).ctypes, offloaded()
    scalars = [np.array(value, float).ctypes for value in (alpha, beta)]
    with offblas.mode(mode):
        library.dgemm_(b"N", b"N", n, n, n, scalars[0], a.ctypes, n, a.ctypes, n, scalars[1], c.ctypes, n)
    assert (c == alpha * order + beta).all()
    return offloaded() > before


print(*np.sum([[is_offloaded(order, *kind) for kind in KINDS * 2] for order in range(150, 400, 5)], axis=0))
