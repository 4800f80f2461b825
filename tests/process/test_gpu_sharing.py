"""Sharing a GPU with the program's own CUDA work, and with other processes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from support.harness import OFFLOADED, TESTS, Line, need_module
from support.level3 import Case, check
from support.native import Native

ONES_ON_THE_GPU = {"torch": "torch.ones(500, 500, device='cuda')", "cupy": "cupy.ones((500, 500))"}


@pytest.mark.parametrize("library", ONES_ON_THE_GPU)
@pytest.mark.parametrize("we_start", [False, True])
def test_the_programs_own_cuda_work_is_undisturbed(real_gpu, library, we_start):
    need_module(library)
    script = f"""
import numpy, {library}
a = numpy.ones((500, 500))
assert not {we_start} or (a @ (2 * a) == 1000).all()
own = {ONES_ON_THE_GPU[library]}
pending = own @ own
assert (a @ (2 * a) == 1000).all()
assert (pending @ own == 500**2).all()
"""
    result = real_gpu.run(sys.executable, "-c", script)
    assert result.trace == {OFFLOADED: 1 + we_start} and "offblas" not in result.stderr


@pytest.mark.parametrize("library", ONES_ON_THE_GPU)
def test_a_worker_forked_after_a_large_call_can_use_the_gpu(real_gpu, library):
    need_module(library)
    script = f"""
import os, numpy, {library}
a = numpy.ones((500, 500))
a @ (2 * a)
if os.fork() == 0:
    os._exit(int({ONES_ON_THE_GPU[library]}.sum() != 500**2))
assert os.wait()[1] == 0
{ONES_ON_THE_GPU[library]}
a @ (2 * a)
"""
    result = real_gpu.run(sys.executable, "-c", script, OFFBLAS_MODE="auto", OFFBLAS_MIN_SIZE_DGEMM=100)
    assert result.trace == {Line("dgemm", "cpu", "left-to-program"): 1, Line("dgemm", "gpu", "above-min-size"): 1}


def test_pytorchs_own_cpu_blas_works_beside_ours(real_gpu):
    need_module("torch")
    script = """if True:
        import numpy, torch
        t = torch.ones(500, 500, device="cuda")
        a = numpy.ones((500, 500))
        print((a @ (2 * a))[0, 0], (t @ t)[0, 0].item(), (t.cpu().double() @ t.cpu().double())[0, 0].item())"""
    result = real_gpu.run(sys.executable, "-c", script)
    assert result.stdout == "1000.0 500.0 500.0\n"
    real_gpu.assert_routed(result, ["dgemm"])


def test_several_processes_at_once(forced, soak):
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(forced.run, soak, 2, OPENBLAS_NUM_THREADS=1) for _ in range(4)]
    for result in (run.result() for run in runs):
        assert {line.reason for line in result.trace} == {"mode-gpu", "forked"} and result.stderr == ""


@contextmanager
def all_memory_held(but_mib):
    command, pipe = [sys.executable, TESTS / "programs/hold_memory.py", str(but_mib)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as holder:
        assert int(holder.stdout.readline()) <= but_mib
        yield


@pytest.mark.whole_gpu
def test_a_neighbour_that_takes_nearly_all_memory_after_the_start(real_gpu):
    native, rng, case = Native(real_gpu), np.random.default_rng(1), Case("dgemm", 4000, 4000, 4000, "NN")
    a = 4 * np.eye(5000)
    assert native.lapack("d", "potrf", "L", 100, a, 5000) == 0
    with all_memory_held(but_mib=100):
        check(native, rng, case)
        in_tiles = int(native.fields["moved"])
        assert native.lapack("d", "lauum", "L", 5000, a, 5000, route="cpu") == 0
        assert native.last.reason == "out-of-memory" and a[-1, -1] == 16
        assert native.lapack("d", "potrf", "L", 5000, a, 5000) == 0 and a[-1, -1] == 4
    check(native, rng, case)
    assert int(native.fields["moved"]) < in_tiles


@pytest.mark.whole_gpu
@pytest.mark.parametrize("but_mib, line", [(50, Line("dgemm", "cpu", "no-gpu")), (1000, OFFLOADED)])
def test_a_neighbour_that_holds_nearly_all_memory_before_the_start(real_gpu, guest, but_mib, line):
    with all_memory_held(but_mib):
        result = real_gpu.run(guest, "sizes", 6000, 100)
    assert result.trace == {line: 2} and len(result.stderr.splitlines()) == (line.route == "cpu")


@pytest.mark.whole_gpu
def test_memory_goes_back_after_a_pause(real_gpu):
    script = """if True:
        import ctypes, numpy, time
        def used():
            driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            assert not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) and not driver.cuCtxSetCurrent(context)
            assert not driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
            return (total.value - free.value) >> 20
        a = numpy.random.default_rng(1).random((4000, 4000))
        a[:9, :9] @ a[:9, :9]
        started = used()
        numpy.linalg.eigh(a + a.T), numpy.linalg.svd(a), a @ a
        numpy.linalg.eigvals(a[:500, :500]), numpy.ones((12000, 12000)) @ numpy.ones((12000, 6000))
        busy = used()
        time.sleep(3)
        print(started, busy, used())"""
    result = real_gpu.run(sys.executable, "-c", script)
    started, busy, idle = map(int, result.stdout.split())
    real_gpu.assert_routed(result, ["dgemm", "dsyevd", "dgesdd", "dgeev"])
    assert busy > started + 1000 and idle < started + 300
