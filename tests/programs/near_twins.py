"""Products of each order that differ in one thing at a time. Prints how many of each kind were offloaded."""

import ctypes

import numpy as np

library, openblas = ctypes.CDLL(None), ctypes.CDLL("libopenblas.so.0")
AUTO, GPU = 0, 2
# Each is likelier than the last to be offloaded: alpha, beta, threads and the mode.
KINDS = [(0, 1, 2, AUTO), (1, 1, 2, AUTO), (1, 0, 2, AUTO), (1, 0, 1, AUTO), (1, 0, 1, GPU)]


def offloaded():
    row = np.zeros(8, np.uint64)
    library.offblas_counters(row.ctypes, ctypes.c_size_t(1))
    return int(row[3])


def is_offloaded(order, alpha, beta, threads, mode):
    openblas.openblas_set_num_threads(threads)
    library.offblas_set_mode(mode)
    a, c, n, before = np.ones((order, order)), np.ones((order, order)), np.array(order, np.int32).ctypes, offloaded()
    scalars = [np.array(value, float).ctypes for value in (alpha, beta)]
    library.dgemm_(b"N", b"N", n, n, n, scalars[0], a.ctypes, n, a.ctypes, n, scalars[1], c.ctypes, n)
    assert (c == alpha * order + beta).all()
    return offloaded() > before


print(*np.sum([[is_offloaded(order, *kind) for kind in KINDS * 2] for order in range(150, 400, 5)], axis=0))
