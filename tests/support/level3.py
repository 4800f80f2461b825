"""Makes a Level 3 call and checks it against NumPy. What the routine must not read is NaN."""

from typing import NamedTuple

import numpy as np

from support.native import SENTINEL, Padded, apply, random, real_dtype, wide


class Case(NamedTuple):
    routine: str
    m: int
    n: int
    k: int
    options: str
    alpha: complex = 0.75
    beta: complex = 0.0


def random_case(rng, routine, sizes=(3, 20, 120)):
    letter, family = routine[0], routine[1:]
    if family == "gemm":
        letters = ["NTC", "NTC"]
    elif family.endswith("k"):
        letters = ["UL", "NC" if family.startswith("he") else "NT" if letter in "cz" else "NTC"]
    else:
        letters = ["LR", "UL", "NTC", "NU"][: 4 if family.startswith("tr") else 2]
    options = "".join(rng.choice(list(choices + choices.lower())) for choices in letters)
    alpha, beta = ([0.0, 1.0, value, value][rng.integers(4)] for value in random(rng, letter, 2).tolist())
    return Case(routine, *(int(rng.integers(rng.choice(sizes))) for _ in range(3)), options, alpha, beta)


def assert_product(found, alpha, a, b, beta, c, stored=True, roundoffs=16):
    """Each element's error, in units of the roundoff of its own sum. The Netlib testers allow 16."""
    a, b, c = wide(a), wide(b), wide(c)
    expected = alpha * (a @ b) + beta * c
    scale = abs(alpha) * (abs(a) @ abs(b)) + abs(beta) * abs(c)
    assert (abs(found - expected) <= roundoffs * np.finfo(found.dtype).eps * scale)[stored].all()


def triangle(uplo, n):
    return np.tri(n, dtype=bool) if uplo.upper() == "L" else np.tri(n, dtype=bool).T


def unread_unless(scale, matrix):
    return matrix if scale else matrix * np.nan


def spoil_imaginary_diagonal(matrix):
    matrix = matrix.copy()
    matrix.imag[np.diag_indices(len(matrix))] = np.nan
    return matrix


def gemm(call, new, case):
    _, m, n, k, ops, alpha, beta = case
    a, b, c = new(m, k), new(k, n), new(m, n)
    given = [apply(op, unread_unless(alpha, x)) for op, x in zip(ops, (a, b), strict=True)]
    assert_product(call(*ops, m, n, k, alpha, *given, beta, unread_unless(beta, c)), alpha, a, b, beta, c)


def symm(call, new, case):
    routine, m, n, _, (side, uplo), alpha, beta = case
    order, hermitian = m if side in "Ll" else n, "he" in routine
    a, b, c = new(order, order), new(m, n), new(m, n)
    a = a + apply("C" if hermitian else "T", a)
    stored = np.where(triangle(uplo, order), spoil_imaginary_diagonal(a) if hermitian else a, np.nan)
    found = call(side, uplo, m, n, alpha, *(unread_unless(alpha, x) for x in (stored, b)), beta, unread_unless(beta, c))
    assert_product(found, alpha, *((a, b) if side in "Ll" else (b, a)), beta, c)


def rank_k(call, new, case):
    routine, _, n, k, (uplo, op), alpha, beta = case
    hermitian, two = "he" in routine, "2" in routine
    a, b, c, stored = new(n, k), new(n, k), new(n, n), triangle(uplo, n)
    mirror, given, scalars = "T", c, [alpha, beta]
    if hermitian:
        mirror, alpha, beta = "C", alpha if two else alpha.real, beta.real
        c[np.diag_indices(n)] = c.diagonal().real
        # With nothing to do, the reference returns at once.
        given = c if beta == 1 and not (alpha and k) else spoil_imaginary_diagonal(c)
        scalars = [alpha if two else np.array(alpha, real_dtype(routine[0])), np.array(beta, real_dtype(routine[0]))]
    factors = [apply(op, unread_unless(alpha, x)) for x in (a, b)[: 1 + two]]
    found = call(
        uplo, op, n, k, scalars[0], *factors, scalars[1], np.where(stored, unread_unless(beta, given), SENTINEL)
    )
    if two:
        other = np.conj(alpha) if hermitian else alpha
        left, right, alpha = np.hstack([alpha * wide(a), other * wide(b)]), np.hstack([b, a]), 1
    else:
        left, right = a, a
    # The diagonal's terms can be all of one sign, so its rounding errors add up as the root of their number.
    assert_product(found, alpha, left, apply(mirror, right), beta, c, stored, 16 + np.sqrt(k) * np.eye(n))
    assert (found[~stored] == SENTINEL).all()
    assert not hermitian or not found.diagonal().imag.any()


def triangular(call, new, case):
    routine, m, n, _, (side, uplo, op, diag), alpha, _ = case
    order, b = m if side in "Ll" else n, new(m, n)
    stored, a = triangle(uplo, order), new(order, order) / max(order, 1) ** 0.5
    a[np.diag_indices(order)] = 1 if diag in "Uu" else a.diagonal() + 2
    given = np.where(stored & ~(np.eye(order, dtype=bool) & (diag in "Uu")), a, np.nan)
    found = call(side, uplo, op, diag, m, n, alpha, unread_unless(alpha, given), unread_unless(alpha, b))
    a, solves = apply(op, a * stored), routine.endswith("sm")
    product, scale, factor = ((alpha * wide(b)).astype(b.dtype), 1, found) if solves else (found, alpha, b)
    assert_product(product, scale, *((a, factor) if side in "Ll" else (factor, a)), 0, b)


def check(native, rng, case, route="gpu", place=lambda padded: padded.storage):
    """Returns the call's trace line. `place` gives what is passed for each matrix."""
    lines = []

    def call(*arguments):
        arguments = [Padded(x, rng.integers(4)) if np.ndim(x) == 2 else x for x in arguments]
        passed = [y for x in arguments for y in ((place(x), x.ld) if isinstance(x, Padded) else (x,))]
        lines.append(native.call(case.routine, *passed, route=route))
        arguments[-1].assert_padding_intact()
        return arguments[-1].values

    family = case.routine[1:]
    checker = gemm if family == "gemm" else rank_k if family[-1] == "k" else triangular if "tr" in family else symm
    try:
        checker(call, lambda *shape: random(rng, case.routine[0], *shape), case)
    except AssertionError as error:
        error.add_note(str(case))
        raise
    return lines[0]
