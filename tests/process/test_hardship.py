"""A stuck GPU, scarce resources, and a long run."""

import os
import sys

import pytest
from support.harness import OFFLOADED, Line, need


@pytest.mark.parametrize(
    "fault, devices", [("stall:9", 1), ("stall:30", 1), ("hang:12", 1), ("stall:14", 3), ("hang:3", 3)]
)
def test_a_stuck_gpu_is_given_up_on_and_never_writes_late(emulated, guest, fault, devices):
    settings = {"OFFBLAS_GPU_TIMEOUT": 0.5, "OFFBLAS_TILE_DIM": 100, "OFFBLAS_GPU_LIST": "ALL"}
    situation = "late" if "stall" in fault else "twice"
    result = emulated.run(guest, situation, EMULATED_FAULT=fault, EMULATED_DEVICES=devices, **settings)
    assert result.trace == {Line("dgemm", "cpu", "gpu-timeout"): 1, Line("dgemm", "cpu", "gpu-failed"): 1}
    (warning,) = result.stderr.splitlines()
    assert "GPU_TIMEOUT" in warning


def test_threads_queued_behind_a_stuck_call_finish_on_the_cpu(emulated, guest):
    result = emulated.run(guest, "crowd", EMULATED_FAULT="hang:12", OFFBLAS_GPU_TIMEOUT=0.5, OPENBLAS_NUM_THREADS=1)
    assert {line.route for line in result.trace} == {"cpu"} and len(result.stderr.splitlines()) == 1


def test_a_stuck_call_that_works_in_place_is_waited_for(emulated, guest):
    result = emulated.run(guest, "twice", EMULATED_FAULT="stall:4", OFFBLAS_GPU_TIMEOUT=0.5, OFFBLAS_ZERO_COPY="on")
    assert result.trace == {OFFLOADED: 1, Line("dgemm", "cpu", "gpu-failed"): 1} and "GPU_TIMEOUT" in result.stderr


def test_a_start_that_never_ends_is_given_up_on(emulated, guest):
    result = emulated.run(guest, "twice", EMULATED_START_TENTHS=10**6, OFFBLAS_GPU_TIMEOUT=0.3)
    assert {line.route for line in result.trace} == {"cpu"} and result.stderr.count("did not start in time") == 1


@pytest.mark.parametrize(
    "situation, spare_mib, line",
    [
        *(("address-space", spare, Line("dgemm", "cpu", "no-gpu")) for spare in (1, 20, 100, 400)),
        *(("address-space-after-start", spare, Line("dgemm", "cpu", "out-of-memory")) for spare in (1, 100)),
        ("address-space", 100_000, OFFLOADED),
    ],
)
def test_little_address_space(forced, guest, situation, spare_mib, line):
    result = forced.run(guest, situation, spare_mib, OPENBLAS_NUM_THREADS=1, OFFBLAS_COPY_THREADS=2)
    assert result.trace[line] == 2 and ("ulimit leaves too little" in result.stderr) == (line.reason == "no-gpu")


@pytest.mark.parametrize("limit", ["-v 220000", "-d 160000"])
def test_the_cpu_library_keeps_room_for_its_first_buffer(forced, guest, limit):
    """OpenBLAS would wait for it for ever. The program just fits in these limits without offblas."""
    script = f"ulimit {limit}; exec {guest} twice"
    forced.run("bash", "-c", script, via=None, OPENBLAS_NUM_THREADS=1, timeout=30)
    result = forced.run("bash", "-c", script, OPENBLAS_NUM_THREADS=1, timeout=30)
    assert result.trace == {Line("dgemm", "cpu", "no-gpu"): 2}


def test_lm_under_a_limit_that_leaves_no_room_for_a_blocked_qr(no_gpu):
    code = "set.seed(1); cat(lm.fit(matrix(rnorm(3000 * 250), 3000), rnorm(3000))$rank)"
    script = f"ulimit -v $((280 << 10)); exec {need('Rscript')} -e '{code}'"
    result = no_gpu.run("bash", "-c", script, OPENBLAS_NUM_THREADS=1, timeout=60)
    assert result.stdout == "250" and result.trace[Line("dqrls", "cpu", "no-gpu")] == 1


@pytest.mark.parametrize("spare_threads", [0, 1, 2, 3, 100])
def test_a_limit_on_threads(forced, on_gpu, guest, spare_threads):
    result = forced.run(guest, "threads", spare_threads, OPENBLAS_NUM_THREADS=1, OFFBLAS_COPY_THREADS=2)
    offloaded = result.trace[OFFLOADED]
    assert result.trace.total() == 2 and (offloaded == 2) == (result.stderr == "")
    if not on_gpu or spare_threads not in (2, 3):
        assert offloaded == (2 if spare_threads >= 2 else 0)
    # CUDA's driver starts threads too, and has its own words for failing to.
    assert "cannot start the GPU" in result.stderr or spare_threads >= 2
    assert "no thread" in result.stderr or spare_threads >= (1 if on_gpu else 2)


def test_soak(forced, on_gpu, soak):
    """SOAK_SECONDS makes it longer."""
    seconds = float(os.environ.get("SOAK_SECONDS", "6"))
    # A fixed threshold keeps glibc from holding on to the program's own freed matrices. Huge pages would make
    # its memory grow in steps of 2 MiB.
    result = forced.run(
        soak,
        seconds,
        MALLOC_MMAP_THRESHOLD_=16384,
        GLIBC_TUNABLES="",
        OPENBLAS_NUM_THREADS=1,
        OFFBLAS_COPY_THREADS=2,
        timeout=seconds + 600,
    )
    assert {line.reason for line in result.trace} == {"mode-gpu", "forked"}
    print(result.stdout, result.trace)
    rounds = [map(int, line.split()) for line in result.stdout.splitlines()[2:]]
    pages, threads, descriptors, gpu_mib = zip(*rounds, strict=True)
    assert len(set(threads)) == len(set(descriptors)) == 1 and (pages[-1] - pages[0]) * 4096 < 4 << 20
    if on_gpu and not any(gpu_mib):
        pytest.skip("all but GPU memory was checked: nvidia-smi does not list the process")
    assert gpu_mib[-1] <= gpu_mib[0]


def test_multiprocessing_after_gpu_work(forced):
    script = """
import multiprocessing, numpy as np
def total(n): return (np.ones((n, n)) @ np.ones((n, n))).sum()
assert total(200) == 200**3
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(total, [100, 101]) == [100**3, 101**3]
assert total(200) == 200**3
"""
    assert forced.run(sys.executable, "-c", script).trace == {OFFLOADED: 2, Line("dgemm", "cpu", "forked"): 2}


def test_mclapply_after_gpu_work(forced):
    script = "f <- function(n) sum(matrix(1, n, n) %*% matrix(1, n, n)); f(9)"
    script += "; stopifnot(unlist(parallel::mclapply(10:11, f, mc.cores = 2)) == (10:11)^3, f(9) == 729)"
    assert forced.run(need("Rscript"), "-e", script).trace == {OFFLOADED: 2, Line("dgemm", "cpu", "forked"): 2}
