"""Processes that share the GPU. The test holds the locks that other processes would."""

import fcntl
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.harness import TESTS, Line, parse_trace

# The emulated GPU's ranges of bytes.
CONTEXTS = 1 << 60
CALLS = CONTEXTS + 1024


@pytest.fixture
def shared(tmp_path):
    path = tmp_path / "device"
    path.touch()
    return path


@pytest.fixture
def hold(shared):
    with open(shared, "r+") as file:
        # Locks that touch would merge into one.
        def take(start, count=1):
            for offset in range(start, start + 2 * count, 2):
                fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, offset, 1, 0))

        yield take


@pytest.fixture
def run(emulated, shared, tmp_path):
    """By its profile a product of order 600 takes the CPU over 2 s."""
    profile = tmp_path / "slow.toml"
    profile.write_text((TESTS / "profile.toml").read_text().replace("double_flops = 34e9", "double_flops = 0.18e9"))
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_PROFILE": profile, "OPENBLAS_NUM_THREADS": 1}
    settings |= {"OFFBLAS_GPU_SHARING": "auto", "EMULATED_SHARED_FILE": shared, "OFFBLAS_LOGFILE": "stderr"}

    def reasons(*command, **variables):
        return [line.reason for line in parse_trace(emulated.run(*command, **settings | variables).stderr)]

    return reasons


def test_a_worker_far_back_in_the_queue_computes_and_can_end_before_its_turn(run, guest, hold):
    assert run(guest, "sizes", 600) == ["gpu-faster"]
    hold(time.time_ns() // 1000 - 100, 30)
    assert run(guest, "sizes", 600) == ["start-up"]
    assert run(guest, "sizes", 600, OFFBLAS_GPU_SHARING="off") == ["gpu-faster"]


def test_a_worker_of_joblib_waits_for_its_turn(run, hold):
    script = """if True:
        import joblib, numpy
        joblib.Parallel(2)([joblib.delayed(numpy.dot)(numpy.ones((600, 600)), numpy.ones((600, 600)))])"""
    # They stop counting once they are five seconds old.
    hold(time.time_ns() // 1000 - 100, 30)
    assert run(sys.executable, "-c", script) == ["gpu-faster"]


def test_an_old_ticket_holds_up_no_start(run, guest, hold):
    hold(time.time_ns() // 1000 - 6_000_000, 30)
    assert run(guest, "sizes", 600) == ["gpu-faster"]


def test_a_call_stays_on_the_cpu_behind_enough_calls_of_others(run, guest, hold):
    hold(CALLS, 2)
    assert run(guest, "sizes", 300, OFFBLAS_GPU_START="eager") == ["gpu-faster"]
    hold(CALLS + 4, 500)
    assert run(guest, "sizes", 200, OFFBLAS_GPU_START="eager") == ["gpu-busy"]


def test_a_full_gpu_gets_no_more_contexts_until_there_is_room(run, guest, hold, shared):
    shared.write_text(str(1 << 30))
    assert run(guest, "sizes", 600) == ["gpu-faster"]
    hold(CONTEXTS)
    assert run(guest, "sizes", 600, 600) == ["gpu-full"] * 2
    assert run(guest, "sizes", 600, OFFBLAS_MODE="gpu") == ["mode-gpu"]
    script = f"""if True:
        import numpy, offblas, pathlib, time
        a = numpy.ones((600, 600))
        a @ a.copy()
        assert offblas.status()["gpu"] == "none (gpu-full)"
        pathlib.Path({str(shared)!r}).write_text("")
        while not offblas.counters()["dgemm"].gpu_calls:
            time.sleep(0.3)
            a @ a.copy()"""
    found = run(sys.executable, "-c", script, PYTHONPATH=TESTS.parent / "python")
    assert set(found[:-1]) == {"gpu-full"} and found[-1] == "gpu-faster"


def test_workers_that_start_at_once_all_get_the_gpu(forced, guest, shared):
    settings = {"OFFBLAS_GPU_SHARING": "auto", "EMULATED_SHARED_FILE": shared, "OFFBLAS_GPU_START": "eager"}
    settings |= {"OFFBLAS_MODE": "auto", "OPENBLAS_NUM_THREADS": 1, "EMULATED_START_TENTHS": 1}
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(forced.run, guest, "sizes", 1200, **settings) for _ in range(4)]
    for result in (run.result() for run in runs):
        assert result.trace == {Line("dgemm", "gpu", "gpu-faster"): 1} and result.stderr == ""
