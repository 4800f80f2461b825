"""The ways in which a device reaches the caller's memory, besides staging."""

import ctypes
import mmap
import signal

import numpy as np
import pytest
from support.level3 import Case, assert_product, check, random_case
from support.native import Native, random

# The emulated device takes an address with this bit for the program's own device memory.
DEVICE_POINTER = 1 << 54


@pytest.fixture(scope="module")
def mapped(forced):
    return Native(forced, OFFBLAS_ZERO_COPY="on")


def check_every_routine(native, via, **options):
    rng = np.random.default_rng(1)
    cases = [random_case(rng, routine) for routine in native.build.level3 * 4]
    for case in [*cases, Case("zherk", 0, 1300, 30, "LC", beta=0.5), Case("dsyr2k", 0, 1100, 30, "UN")]:
        check(native, rng, case, **options)
        assert native.fields["via"] in via


def test_mapped_memory(mapped):
    check_every_routine(mapped, ["mapped"])
    check(mapped, np.random.default_rng(2), Case("dgemm", 700, 600, 500, "NT"))
    assert (mapped.fields["moved"], mapped.fields["staged"]) == ("0", "0")


def test_lapack_copies_from_mapped_memory_without_staging(mapped):
    a = random(np.random.default_rng(3), "d", 500, 500)
    factors, b, pivots = a.copy(order="F"), a.copy(order="F"), np.zeros(500, np.int32)
    assert mapped.lapack("d", "gesv", 500, 500, factors, 500, pivots, b, 500) == 0
    assert abs(b - np.eye(500)).max() < 1e-9
    assert int(mapped.fields["staged"]) < 0.01 * int(mapped.fields["moved"])


@pytest.mark.parametrize(
    "board, setting, via",
    [("nano", "on", "staged"), ("orin", "on", "mapped"), ("thor", "on", "direct"), ("thor", "off", "staged")],
)
def test_each_board_takes_the_way_that_it_has(emulated, board, setting, via):
    check_every_routine(Native(emulated, EMULATED_BOARD=board, OFFBLAS_ZERO_COPY=setting), [via])


@pytest.mark.parametrize(
    "board, square, thin", [("h100", "staged", "staged"), ("nano", "staged", "staged"), ("thor", "direct", "direct")]
)
def test_the_cost_model_picks_the_way(emulated, board, square, thin):
    native, rng = Native(emulated, EMULATED_BOARD=board), np.random.default_rng(4)
    for case, via in [(Case("sgemm", 1500, 1500, 1500, "NN"), square), (Case("sgemm", 2000, 2000, 8, "NN"), thin)]:
        check(native, rng, case)
        assert native.fields["via"] == via


def test_autopin_locks_pages_where_staging_is_slower(forced):
    for autopin, via in [("0", "staged"), ("1", "pinned")]:
        native = Native(forced, OFFBLAS_AUTOPIN_MEM_ENABLED=autopin, OFFBLAS_COPY_THREADS="1")
        for case in [Case("dgemm", 1000, 900, 800, "TN", beta=2.0), Case("dtrsm", 900, 1200, 0, "LLNU")]:
            check(native, np.random.default_rng(5), case)
            assert native.fields["via"] == via and (native.fields["staged"] == "0") == (via == "pinned")


def test_unaligned_overlapping_and_read_only_operands(mapped):
    n, rng = 90, np.random.default_rng(6)
    pages = mmap.mmap(-1, 1 << 20)
    a = np.frombuffer(pages, np.complex128, n * n, offset=8).reshape(n, n).T
    a[...] = random(rng, "z", n, n)
    whole, start = random(rng, "z", 2 * n, n), ctypes.c_void_p(a.ctypes.data - 8)
    b, c, before = whole[:n], whole[n:], whole.copy()
    assert ctypes.CDLL(None).mprotect(start, 1 << 20, mmap.PROT_READ) == 0
    mapped.call("zgemm", "N", "N", n, n, n, 1.0, a, n, b, 2 * n, 1.0, c, 2 * n)
    assert_product(c, 1, a, before[:n], 1, before[n:])
    mapped.call("zgemm", "N", "C", n, n, n, 1.0, b, 2 * n, b, 2 * n, 0.0, c, 2 * n)
    assert_product(c, 1, before[:n], before[:n].conj().T, 0, c)


@pytest.fixture
def driver(real_gpu, mapped):
    library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == library.cuCtxSetCurrent(context) == 0
    return library


def test_memory_that_the_program_has_registered_stays_so(driver, mapped):
    a, c = np.frombuffer(mmap.mmap(-1, 8 << 16)), np.zeros(1 << 16)
    a[:] = 1
    assert driver.cuMemHostRegister_v2(a.ctypes, ctypes.c_size_t(a.nbytes), 0) == 0
    mapped.call("dgemm", "N", "N", 256, 256, 256, 1.0, a, 256, a, 256, 0.0, c, 256)
    assert (c == 256).all() and driver.cuMemHostUnregister(a.ctypes) == 0


def test_emulated_device_pointers(emulated):
    native = Native(emulated, OFFBLAS_MODE="cpu", EMULATED_PROGRAM_USES_GPU="1", route="cpu")
    check_every_routine_on_device(native, lambda padded: ctypes.c_void_p(padded.storage.ctypes.data | DEVICE_POINTER))


def test_device_pointers(driver, real_gpu):
    native, copies = Native(real_gpu, OFFBLAS_MODE="cpu", route="cpu"), []

    def upload(padded):
        address, size = ctypes.c_void_p(), ctypes.c_size_t(padded.storage.nbytes)
        assert driver.cuMemAlloc_v2(ctypes.byref(address), size) == 0
        assert driver.cuMemcpyHtoD_v2(address, padded.storage.ctypes, size) == 0
        copies.append((padded.storage.ctypes, address, size))
        return address

    def call_and_download(*arguments, call=native.call, **options):
        line = call(*arguments, **options)
        while copies:
            storage, address, size = copies.pop()
            assert driver.cuMemcpyDtoH_v2(storage, address, size) == driver.cuMemFree_v2(address) == 0
        return line

    native.call = call_and_download
    check_every_routine_on_device(native, upload)


def check_every_routine_on_device(native, to_device):
    """Some operands stay on the host. However small the call, and whatever the mode, the GPU runs it."""
    rng = np.random.default_rng(7)
    for routine in native.build.level3 * 3:
        case = random_case(rng, routine)
        case = case._replace(m=case.m + 1, n=case.n + 1, k=case.k + 1, alpha=0.5)
        on_device = iter([True, rng.integers(2), rng.integers(2)] if rng.integers(2) else [False, True, True])
        line = check(native, rng, case, place=lambda x, chosen=on_device: to_device(x) if next(chosen) else x.storage)
        assert line.reason == "device-pointer"


def test_a_device_pointer_with_no_working_gpu_ends_the_program_with_the_cause(emulated, guest):
    settings = {"OFFBLAS_DEVICE_POINTERS": "on", "EMULATED_FAULT": "sticky:4"}
    result = emulated.run(guest, "device-pointer", status=-signal.SIGABRT, **settings)
    assert "dgemm was given device memory" in result.stderr
