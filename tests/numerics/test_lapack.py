"""LAPACK's residual and orthogonality ratios. On a real GPU the matrices are of order 2000 and more."""

import itertools
import sys

import numpy as np
import pytest
import scipy.linalg
from support.harness import Line
from support.lapack import assert_eigenpairs, assert_svd, cpu_q, decompose, general_eigenpairs, padded, times_lu
from support.matrices import (
    KINDS,
    Triangle,
    assert_equal,
    assert_orthonormal,
    assert_small,
    assert_solves,
    general,
    hermitian,
    output,
)
from support.native import DTYPES, SENTINEL, Native, apply, random, real_dtype, sparse_singles, wide

# Every precision on a random matrix, and every kind of matrix in double.
CASES = [(letter, "random") for letter in "sdcz"] + [("d", kind) for kind in KINDS[1:]]
every_case = pytest.mark.parametrize("letter, kind", CASES)
full_rank = pytest.mark.parametrize("letter, kind", CASES[:-1])


@pytest.fixture
def n(on_gpu):
    return 2003 if on_gpu else 131


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def adjoint(letter):
    return "C" if letter in "cz" else "T"


@full_rank
def test_lu(native, rng, letter, kind, n):
    a, b, pivots = general(rng, letter, kind, n, n), random(rng, letter, n, 7), np.zeros(n, np.int32)
    lu, x = padded(a), padded(b)
    assert native.lapack(letter, "gesv", n, 7, *lu.arguments, pivots, *x.arguments) == 0
    assert_equal(letter, times_lu(lu.values, pivots), a)
    assert_solves(letter, a, x.values, b)
    for op in "TC":
        x = padded(b)
        assert native.lapack(letter, "getrs", op, n, 7, *lu.arguments, pivots, *x.arguments) == 0
        assert_solves(letter, apply(op, a), x.values, b)
    assert native.lapack(letter, "getri", n, *lu.arguments, pivots, work="W") == 0
    assert_small(letter, wide(lu.values) @ a - np.eye(n), a, lu.values)
    lu.assert_padding_intact()
    for m, k in ((n, n // 3), (n // 3, n)):
        a = random(rng, letter, m, k)
        lu, pivots = padded(a), np.zeros(n // 3, np.int32)
        assert native.lapack(letter, "getrf", m, k, *lu.arguments, pivots) == 0
        assert_equal(letter, times_lu(lu.values, pivots), a)


@pytest.mark.parametrize("letter, norm", ["sI", "d1", "dI", "cO", "zI"])
def test_the_condition_estimate_is_the_cpus(native, rng, letter, norm, n):
    lu, _ = scipy.linalg.lu_factor(hermitian(rng, letter, "random", n) * np.linspace(1, 9, n, dtype=np.float32))
    (gecon,) = scipy.linalg.get_lapack_funcs(["gecon"], [lu])
    anorm, rcond = np.full((2, 1), 50, real_dtype(letter))
    work = "wr" if letter in "cz" else "wi"
    assert native.lapack(letter, "gecon", norm, n, *padded(lu).arguments, anorm, rcond, work=work) == 0
    assert_equal(letter, np.full((n, 1), rcond), np.full((n, 1), gecon(lu, 50, norm)[0]))


@pytest.mark.parametrize("letter, uplo", ["sU", "dL", "dU", "cL", "zU"])
def test_the_condition_estimate_of_a_cholesky_factor_is_the_cpus(native, rng, letter, uplo, n):
    scale = np.linspace(1, 3, n, dtype=np.float32)
    factor = scipy.linalg.cholesky(scale[:, None] * hermitian(rng, letter, "random", n) * scale, lower=uplo == "L")
    (pocon,) = scipy.linalg.get_lapack_funcs(["pocon"], [factor])
    anorm, rcond = np.full((2, 1), 50, real_dtype(letter))
    work = "wr" if letter in "cz" else "wi"
    assert native.lapack(letter, "pocon", uplo, n, *Triangle(factor, uplo).arguments, anorm, rcond, work=work) == 0
    assert_equal(letter, np.full((n, 1), rcond), np.full((n, 1), pocon(factor, 50, uplo)[0]))


def test_the_condition_estimate_leaves_the_vector_that_latdf_takes(forced):
    script = """
import numpy as np, scipy.linalg
a, b, c, d, e, f = np.triu(np.random.default_rng(1).uniform(1, 2, (6, 4, 4)))
print(scipy.linalg.lapack.dtgsyl(a, b, c, d, e, f, ijob=2)[3])
"""
    plain, ours = (forced.run(sys.executable, "-c", script, via=via) for via in (None, "preload"))
    assert ours.trace[Line("dgecon", "gpu", "mode-gpu")] and float(ours.stdout) == pytest.approx(float(plain.stdout))


@full_rank
@pytest.mark.parametrize("uplo", "LU")
def test_cholesky(native, rng, letter, kind, n, uplo):
    check_cholesky(native, rng, letter, kind, n, uplo)


@pytest.mark.parametrize("zero_copy", ["off", "on"])
def test_cholesky_in_panels(forced, rng, zero_copy, n):
    """There are six, and the last has one column."""
    native = Native(forced, OFFBLAS_TILE_DIM=str(n // 5), OFFBLAS_ZERO_COPY=zero_copy)
    for (letter, kind), uplo in itertools.product(CASES[:-1], "LU"):
        check_cholesky(native, rng, letter, kind, n // 5 * 5 + 1, uplo)


@pytest.mark.parametrize("letter, order, uplo", [("d", 3601, "U"), ("z", 2601, "L")])
def test_cholesky_of_an_order_that_goes_in_panels_by_default(real_gpu, native, rng, letter, order, uplo):
    check_cholesky(native, rng, letter, "random", order, uplo)


def check_cholesky(native, rng, letter, kind, n, uplo):
    a, b = hermitian(rng, letter, kind, n), random(rng, letter, n, 5)
    # The diagonal's imaginary parts are not to be read.
    given = a + 1j * np.eye(n, dtype=a.dtype) if letter in "cz" else a
    factor, both, x, y = Triangle(given, uplo), Triangle(given, uplo), padded(b), padded(b)
    assert native.lapack(letter, "potrf", uplo, n, *factor.arguments) == 0
    assert native.lapack(letter, "potrs", uplo, n, 5, *factor.arguments, *x.arguments) == 0
    assert native.lapack(letter, "posv", uplo, n, 5, *both.arguments, *y.arguments) == 0
    lower = apply("N" if uplo == "L" else "C", factor.result())
    assert_equal(letter, lower @ lower.conj().T, a)
    assert (both.result() == factor.result()).all()
    assert_solves(letter, a, x.values, b)
    assert_solves(letter, a, y.values, b)
    gram = Triangle(factor.result().astype(a.dtype), uplo)
    assert native.lapack(letter, "lauum", uplo, n, *gram.arguments) == 0
    assert_equal(letter, gram.result(), Triangle(lower.conj().T @ lower, uplo).result())
    assert native.lapack(letter, "potri", uplo, n, *factor.arguments) == 0
    half = factor.result()
    assert_solves(letter, a, half + half.conj().T - np.diag(half.diagonal()), np.eye(n))


@pytest.mark.parametrize("letter, uplo, op, diag", ["sLTU", "dUNN", "dLNU", "cUCU", "zLCN"])
def test_triangular(native, rng, letter, uplo, op, diag, n):
    unit, b = diag == "U", random(rng, letter, n, 9)
    stored = Triangle((random(rng, letter, n, n) / n**0.5 + 2 * np.eye(n)).astype(DTYPES[letter]), uplo, unit)
    a, x = stored.result() + unit * np.eye(n), padded(b)
    assert native.lapack(letter, "trtrs", uplo, op, diag, n, 9, *stored.arguments, *x.arguments) == 0
    assert_solves(letter, apply(op, a), x.values, b)
    assert native.lapack(letter, "trtri", uplo, diag, n, *stored.arguments) == 0
    assert_solves(letter, a, stored.result() + unit * np.eye(n), np.eye(n))


@every_case
def test_qr(native, rng, letter, kind, n):
    m = n + 100
    a, tau = general(rng, letter, kind, m, n), np.zeros(n, DTYPES[letter])
    a[1:, 0] = 0
    factors = padded(a)
    assert native.lapack(letter, "geqrf", m, n, *factors.arguments, tau, work="W") == 0
    q, r = cpu_q(factors.values, tau), np.triu(factors.values)
    assert_orthonormal(letter, q)
    assert_equal(letter, q @ r[:n], a)

    # The other way round: the CPU's factors, and our Q.
    (stored, tau), r = scipy.linalg.qr(a, mode="raw")
    factors, full = padded(stored), padded(np.hstack([stored, np.full((m, 100), np.nan, a.dtype)]))
    assert native.lapack(letter, "orgqr", m, m, n, *full.arguments, tau, work="W") == 0
    q = wide(full.values)
    assert_orthonormal(letter, q)
    assert_equal(letter, q[:, :n] @ r, a)
    for side, op in (("L", adjoint(letter)), ("R", "N")):
        c = apply("N" if side == "L" else "T", random(rng, letter, m, 40))
        found = padded(c)
        arguments = (side, op, *c.shape, n, *factors.arguments, tau, *found.arguments)
        assert native.lapack(letter, "ormqr", *arguments, work="W") == 0
        assert_equal(letter, found.values, apply(op, q) @ c if side == "L" else c @ q)


@every_case
def test_pivoted_qr(native, rng, letter, kind, n):
    m, k = 2 * n, n // 4
    a, tau, order = general(rng, letter, kind, m, k), np.zeros(k, DTYPES[letter]), np.zeros(k, np.int32)
    factors, order[5] = padded(a), 1
    assert native.lapack(letter, "geqp3", m, k, *factors.arguments, order, tau, work="Wr") == 0
    r = np.triu(factors.values)[:k]
    assert order[0] == 6 and sorted(order) == list(range(1, k + 1))
    assert_equal(letter, cpu_q(factors.values, tau) @ r, a[:, order - 1])
    sizes = abs(r.diagonal())[1:]
    assert (np.diff(sizes) <= 30 * np.finfo(a.dtype).eps * sizes[0]).all()


@full_rank
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_least_squares(native, rng, letter, kind, n, shape):
    m, k = (n + 50, n // 2) if shape == "tall" else (n // 2, n + 50)
    a, rank, s = general(rng, letter, kind, m, k), np.zeros(1, np.int32), np.zeros(n // 2, real_dtype(letter))
    for family, op in (("gels", "N"), ("gels", adjoint(letter)), ("gelsd", "N")):
        matrix = wide(apply(op, a))
        rows, cols = matrix.shape
        # A solution in the row space is the one of least norm.
        b = (matrix @ (matrix.conj().T @ random(rng, letter, rows, 3))).astype(a.dtype)
        stored, x = padded(a), padded(np.vstack([b, np.full((n + 50 - rows, 3), np.nan, a.dtype)]))
        arguments = (m, k, 3, *stored.arguments, *x.arguments)
        if family == "gels":
            assert native.lapack(letter, "gels", op, *arguments, work="W") == 0
        else:
            assert native.lapack(letter, "gelsd", *arguments, s, np.array(-1, s.dtype), rank, work="Wri") == 0
        assert_solves(letter, matrix, x.values[:cols], b)
        basis = scipy.linalg.qr(matrix.conj().T, mode="economic")[0]
        assert_equal(letter, basis @ (basis.conj().T @ x.values[:cols]), x.values[:cols])
    assert rank[0] == n // 2 and not stored.values.diagonal().any()
    assert_equal(letter, s[:, None], scipy.linalg.svdvals(a)[:, None])


@every_case
def test_symmetric_eigenproblem(native, rng, letter, kind, n):
    a = hermitian(rng, letter, kind, n)
    w, only = np.zeros((2, n), real_dtype(letter))
    stored = Triangle(a, "U")
    assert native.lapack(letter, "syevd", "V", "U", n, *stored.arguments, w, work="WRI") == 0
    assert_eigenpairs(letter, a, w, stored.values)
    stored.assert_padding_intact()
    stored = Triangle(a, "L")
    assert native.lapack(letter, "syev", "N", "L", n, *stored.arguments, only, work="Wr") == 0
    assert_equal(letter, only[:, None], w[:, None])
    assert not stored.result().diagonal().any()


@pytest.mark.parametrize("letter, selection", ["dA", "sI", "dV", "zV", "cA"])
def test_eigenvalue_ranges(native, rng, letter, selection, n):
    values = np.arange(n)
    a = hermitian(rng, letter, "random", n) / (20 * n) + np.diag(values).astype(DTYPES[letter])
    wanted = values if selection == "A" else values[10:30]
    stored, z, w = Triangle(a, "L"), output(letter, n, len(wanted) + 1), np.zeros(n, real_dtype(letter))
    found, support = np.zeros(1, np.int32), np.zeros(2 * n, np.int32)
    lower, upper, abstol = (np.array(value, w.dtype) for value in (9.5, 29.5, 0))
    arguments = (*stored.arguments, lower, upper, 11, 30, abstol, found, w, *z.arguments, support)
    assert native.lapack(letter, "syevr", "V", selection, "L", n, *arguments, work="WRI") == 0
    assert (w[: found[0]].round() == wanted).all() and (z.values[:, -1] == SENTINEL).all()
    assert_eigenpairs(letter, a, w[: found[0]], z.values[:, :-1])
    assert selection != "A" or (support.reshape(n, 2) == [1, n]).all()
    assert not stored.result().diagonal().any()


@pytest.mark.parametrize(
    "letter, form, uplo", [("s", 1, "L"), ("d", 1, "U"), ("d", 2, "L"), ("c", 3, "L"), ("z", 3, "U")]
)
def test_generalized_eigenproblem(native, rng, letter, form, uplo, n):
    a, b = hermitian(rng, letter, "clustered", n), hermitian(rng, letter, "random", n)
    vectors, factor, w = Triangle(a, uplo), Triangle(b, uplo), np.zeros(n, real_dtype(letter))
    assert native.lapack(letter, "sygvd", form, "V", uplo, n, *vectors.arguments, *factor.arguments, w, work="WRI") == 0
    z, lower = wide(vectors.values), apply("N" if uplo == "L" else "C", factor.result())
    assert_equal(letter, lower @ lower.conj().T, b)
    if form == 1:
        assert_small(letter, a @ z - b @ z * w, a, z)
    else:
        assert_small(letter, (a @ (b @ z) if form == 2 else b @ (a @ z)) - z * w, a, b, z)


@every_case
def test_general_eigenproblem(native, rng, letter, kind, n):
    a = general(rng, letter, kind, n, n)
    w, z = general_eigenpairs(native, letter, a)
    assert_small(letter, a @ z - z * w, a, z)
    # Each vector has norm 1, and a largest component that is real.
    eps = np.finfo(a.dtype).eps
    assert (abs(np.linalg.norm(z, axis=0) - 1) < 30 * eps).all()
    assert (np.where(z.imag == 0, abs(z), 0).max(axis=0) >= (1 - 4 * eps) * abs(z).max(axis=0)).all()


@pytest.mark.parametrize("letter", "dz")
@pytest.mark.parametrize("job", "NV")
def test_a_badly_scaled_matrix_is_balanced(native, rng, letter, job):
    a, scales = hermitian(rng, letter, "random", 300), 2.0 ** rng.integers(-40, 40, 300)
    w, _ = general_eigenpairs(native, letter, a * scales / scales[:, None], job)
    assert_equal(letter, np.sort_complex(w)[:, None], np.linalg.eigvalsh(a)[:, None])


@every_case
def test_svd(native, rng, letter, kind, n):
    a = general(rng, letter, kind, *{"s": (n + 9, n), "z": (n, n + 9)}.get(letter, (n, n)))
    u, s, vh = decompose(native, letter, a, "gesdd", "A")
    assert_svd(letter, a, u, s, vh)
    assert_equal(letter, decompose(native, letter, a, "gesdd", "N")[1][:, None], s[:, None])


@pytest.mark.parametrize("letter", "sdz")
@pytest.mark.parametrize("share", [0.4, 0.6, 0.7, 0.8, 0.88, 0.95, 1.1])
def test_svd_at_every_condition(native, rng, letter, share):
    """The polar iteration is at its weakest just short of the point where it is no longer used."""
    n, smallest = 200, np.finfo(DTYPES[letter]).eps ** share
    left, right = (np.linalg.qr(wide(random(rng, letter, n, n)))[0] for _ in range(2))
    for values in (np.geomspace(1, smallest, n), *(np.where(np.arange(n) < k, 1, smallest) for k in (1, 100, n - 1))):
        a = (left * values @ right).astype(DTYPES[letter])
        assert_svd(letter, a, *decompose(native, letter, a, "gesdd", "A"))


def singular_matrices(rng, letter, m, n):
    a = wide(random(rng, letter, m, n))
    yield a - a.mean(axis=0) if m <= n else a - a.mean(axis=1, keepdims=True)
    yield np.ones((m, n))
    yield a[:, np.arange(n) // 2]
    yield a * (np.arange(n) % 3 > 0) * (np.arange(m) % 5 > 0)[:, None]
    yield a[:, :9] @ a[:9]
    yield np.exp(-30 * np.subtract.outer(np.linspace(0, 1, m), np.linspace(0, 1, n)) ** 2) + 1e-2


SINGULAR_SHAPES = [("d", (170, 170)), ("d", (120, 300)), ("s", (200, 150)), ("z", (90, 99))]


@pytest.mark.parametrize(
    "library, letter, shape",
    [
        *(("native", *case) for case in SINGULAR_SHAPES),
        *(pytest.param("emulating", *case, marks=pytest.mark.exhaustive) for case in SINGULAR_SHAPES[:-1]),
        ("emulating", *SINGULAR_SHAPES[-1]),
    ],
)
def test_the_svd_of_a_singular_matrix_is_as_accurate_as_any(request, library, rng, letter, shape):
    library = request.getfixturevalue(library)
    for a in singular_matrices(rng, letter, *shape):
        a = a.astype(DTYPES[letter])
        u, s, vh = decompose(library, letter, a, "gesdd", "S")
        assert_svd(letter, a, u, s, vh)
        expected = scipy.linalg.svdvals(wide(a))
        for found in (s, decompose(library, letter, a, "gesdd", "N")[1]):
            assert abs(found - expected).max() < 30 * np.finfo(a.dtype).eps * expected[0]


@pytest.mark.parametrize("letter", "dc")
@pytest.mark.parametrize("shape", [(90, 40), (40, 90), (40, 40), (1, 9), (9, 1)], ids=str)
def test_every_svd_job(native, rng, letter, shape):
    a, k = random(rng, letter, *shape), min(shape)
    u, s, vh = decompose(native, letter, a, "gesdd", "A")
    assert_svd(letter, a, u, s, vh)
    pairs = [left + right for left in "ASON" for right in "ASON" if left + right != "OO"]
    for family, jobs in [("gesdd", job) for job in "SON"] + [("gesvd", pair) for pair in pairs]:
        some_u, some_s, some_vh = decompose(native, letter, a, family, jobs)
        assert_equal(letter, some_s[:, None], s[:, None])
        if some_u is not None:
            assert_equal(letter, some_u[:, :k], u[:, :k])
        if some_vh is not None:
            assert_equal(letter, some_vh[:k], vh[:k])


@pytest.mark.parametrize("letter, tiny", [("s", 1e-30), ("d", 1e-200)])
def test_qr_keeps_each_columns_relative_accuracy(native, rng, letter, tiny):
    a, tau = random(rng, letter, 300, 100), np.zeros(100, DTYPES[letter])
    scales = np.where(np.arange(100) % 3 == 1, tiny, 1).astype(a.dtype)
    factors = padded(a * scales)
    assert native.lapack(letter, "geqrf", 300, 100, *factors.arguments, tau, work="W") == 0
    assert_equal(letter, cpu_q(factors.values, tau) @ (np.triu(factors.values)[:100] / scales), a)


def test_columns_more_than_2_to_the_31_elements_apart(native, rng):
    n, ld = 5, 2**30
    lu, a, pivots = sparse_singles(ld, n)[:n], random(rng, "s", n, n), np.zeros(n, np.int32)
    lu[...] = a
    assert native.lapack("s", "getrf", n, n, lu, ld, pivots) == 0
    assert_equal("s", times_lu(lu, pivots), a)


@pytest.mark.huge
def test_more_elements_than_cusolver_can_index(real_gpu, native, rng):
    m, n = 2**29 + 8, 4
    a, pivots = random(rng, "s", 64, n), np.zeros(n, np.int32)
    lu = np.zeros((m, n), np.float32, order="F")
    lu[:32], lu[-32:] = a[:32], a[32:]
    assert native.lapack("s", "getrf", m, n, lu, m, pivots, route="cpu") == 0
    assert native.last.reason == "unsupported"
    assert_equal("s", times_lu(np.vstack([lu[:32], lu[-32:]]), np.where(pivots > 32, pivots - m + 64, pivots)), a)


@pytest.mark.huge
@pytest.mark.parametrize("m, route", [(8_000_000, "gpu"), (34_000_000, "cpu")])
def test_a_qr_whose_workspace_size_could_overflow(real_gpu, native, m, route):
    a, tau = np.ones((m, 2), order="F"), np.zeros(2)
    a[::2, 1] = -1
    expected = a / np.sqrt(m)
    assert native.lapack("d", "geqrf", m, 2, a, m, tau, work="W", route=route) == 0
    signs = np.sign(a.diagonal())
    assert native.lapack("d", "orgqr", m, 2, 2, a, m, tau, work="W", route=route) == 0
    assert abs(a * signs - expected).max() < 1e-9


def test_host_memory_is_one_copy_of_the_operand_and_is_given_back(real_gpu):
    script = """if True:
        import re, time, numpy, scipy.linalg.lapack
        def mib(field):
            return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
        a = numpy.random.default_rng(1).random((4096, 4096)).T
        scipy.linalg.lapack.dgetrf(a, overwrite_a=True)
        held = mib("RssAnon")
        time.sleep(3)
        print(held - mib("RssAnon"), end=" ")
        idle = mib("RssAnon")
        scipy.linalg.lapack.dgetrf(a, overwrite_a=True)
        print(mib("RssAnon") - idle)"""
    result = real_gpu.run(sys.executable, "-c", script)
    real_gpu.assert_routed(result, ["dgetrf"])
    released, taken = map(float, result.stdout.split())
    assert 120 < released < 132 and 120 < taken < 132
