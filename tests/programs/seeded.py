"""Prints a digest of seeded products, eigenproblems and solves, at each order in the arguments."""

import hashlib
import sys

import numpy as np

rng, digest = np.random.default_rng(1), hashlib.sha256()
for n in map(int, sys.argv[1:]):
    a = rng.standard_normal((n, n))
    for result in (a @ a, *np.linalg.eigh(a.T @ a), np.linalg.solve(a, a[0])):
        digest.update(result.tobytes())
print(digest.hexdigest())
