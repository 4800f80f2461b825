"""What decides a route in a running program: the start-up account, the profile and other threads."""

import re
import sys

import pytest
from support.harness import TESTS, Line, installed, need, outdated_openblas, parse_trace

FASTER, WAITING = Line("dgemm", "gpu", "gpu-faster"), Line("dgemm", "cpu", "start-up")
KNOWN = (TESTS / "profile.toml").read_text()


@pytest.fixture
def slow_cpu(tmp_path):
    """By this profile a product of order 300 takes the CPU about 0.3 s, and one of order 600 over 2 s."""
    path = tmp_path / "slow.toml"
    path.write_text(KNOWN.replace("double_flops = 34e9", "double_flops = 0.18e9"))
    return {"OFFBLAS_MODE": "auto", "OFFBLAS_PROFILE": path, "OPENBLAS_NUM_THREADS": 1}


def routes(build, *command, **variables):
    return parse_trace(build.run(*command, OFFBLAS_LOGFILE="stderr", **variables).stderr)


def test_one_middling_product_does_not_start_the_gpu(forced, guest, slow_cpu):
    assert forced.run(guest, "alone", **slow_cpu).trace == {WAITING: 1}
    assert forced.run(guest, OFFBLAS_GPU_START="eager", **slow_cpu).trace == {FASTER: 1}


def test_a_call_that_saves_more_than_the_start_costs_waits_for_it(forced, guest, slow_cpu):
    assert routes(forced, guest, "sizes", 300, 600, 300, **slow_cpu) == [WAITING, FASTER, FASTER]


@pytest.mark.parametrize("start_tenths", [0, 8])
def test_the_switch_comes_at_one_call_however_long_the_start_takes(forced, guest, slow_cpu, start_tenths):
    """Two calls forgo the 0.55 s that warrant a start. After one more, 0.1 s of it is left, less than a call saves."""
    found = routes(forced, guest, "sizes", *[300] * 6, EMULATED_START_TENTHS=start_tenths, **slow_cpu)
    assert found == [WAITING] * 3 + [FASTER] * 3


@pytest.mark.parametrize("situation", ["exit-during-start", "fork-during-start"])
def test_a_start_in_the_background_disturbs_nothing(forced, guest, slow_cpu, situation):
    result = forced.run(guest, situation, status=6, EMULATED_START_TENTHS=5, **slow_cpu)
    assert result.stderr == "" and result.trace[WAITING] == 2


def test_a_weak_gpu_is_not_waited_for(emulated, guest):
    """Presumed to be the best there is, it would save seconds over the reference BLAS. It never finishes starting."""
    reference = {"OFFBLAS_CPU_BLAS_LIB": installed("blas/libblas.so.3"), "OFFBLAS_MODE": "auto"}
    result = emulated.run(guest, "sizes", 1500, EMULATED_BOARD="nano", EMULATED_START_TENTHS=10**6, **reference)
    assert result.trace == {Line("dgemm", "cpu", "cpu-faster"): 1}


def test_a_jetson_does_not_blame_the_start_for_a_call_that_it_could_never_win(emulated, guest):
    settings = {"OFFBLAS_MODE": "auto", "EMULATED_BOARD": "nano", "OPENBLAS_NUM_THREADS": 1}
    assert emulated.run(guest, "sizes", 700, **settings).trace == {WAITING: 1}
    trace = emulated.run(guest, "sizes", 700, EMULATED_KNOWN_NANO=1, **settings).trace
    assert trace == {Line("dgemm", "cpu", "cpu-faster"): 1}


def test_the_estimate_is_for_the_cpu_library_and_the_threads_in_use(no_gpu, guest, compile_c):
    def predicted(**variables):
        trace = no_gpu.run(guest, "sizes", 500, OFFBLAS_LOGFILE="", **variables).stderr
        return float(re.findall(r"predicted_cpu=(\S+)ms", trace)[0])

    one_thread = predicted(OPENBLAS_NUM_THREADS=1)
    assert predicted(OPENBLAS_NUM_THREADS=2) < 0.6 * one_thread
    assert predicted(OFFBLAS_CPU_BLAS_LIB=installed("blas/libblas.so.3")) > 2 * one_thread
    assert predicted(OFFBLAS_CPU_BLAS_LIB=compile_c("plain_blas", "-shared", "-fPIC")) > 2 * one_thread
    assert predicted(OFFBLAS_CPU_BLAS_LIB=installed("blis-serial/libblas.so.3")) < 1.1 * one_thread
    assert predicted(OPENBLAS_NUM_THREADS=1, **outdated_openblas()) > 2 * one_thread


def test_a_slow_cpu_library_gives_the_gpu_a_product_that_is_otherwise_small(forced, guest, compile_c):
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_GPU_START": "eager"}
    assert routes(forced, guest, "sizes", 135, **settings)[0].route == "cpu"
    plain = compile_c("plain_blas", "-shared", "-fPIC")
    assert routes(forced, guest, "sizes", 135, OFFBLAS_CPU_BLAS_LIB=plain, **settings) == [FASTER]


def test_cusolver_follows_a_start_without_a_sum_of_its_own(forced, slow_cpu):
    script = """if True:
        import numpy
        a = numpy.random.default_rng(1).random((600, 600))
        a @ a
        for _ in range(4):
            numpy.linalg.det(a[:300, :300])"""
    found = routes(forced, sys.executable, "-c", script, **slow_cpu)
    assert [line.reason for line in found] == ["gpu-faster", "start-up", "start-up", "gpu-faster", "gpu-faster"]


def test_a_size_set_by_hand(forced, guest):
    found = routes(forced, guest, "sizes", 9, 10, 300, OFFBLAS_MODE="auto", OFFBLAS_MIN_SIZE_DGEMM=10)
    assert [line.reason for line in found] == ["small", "above-min-size", "above-min-size"]
    found = routes(forced, guest, OFFBLAS_MODE="auto", OFFBLAS_GPU_START="eager", OFFBLAS_MIN_SIZE_DGEMM=301)
    assert found == [Line("dgemm", "cpu", "below-min-size")]


def test_threads_that_would_wait_for_the_gpu_use_the_cpu(forced, guest):
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_GPU_START": "eager", "OPENBLAS_NUM_THREADS": 1}
    trace = forced.run(guest, "crowd", **settings).trace
    assert set(trace) == {FASTER, Line("dgemm", "cpu", "gpu-busy")}


def test_a_seeded_script_gives_the_same_bits_traced_or_not(forced, slow_cpu):
    command = [sys.executable, TESTS / "programs/seeded.py", *[20, 300, 60, 200] * 5]
    runs = [forced.run(*command, trace=run < 5, EMULATED_START_TENTHS=run % 3, **slow_cpu) for run in range(10)]
    assert len({run.stdout for run in runs}) == 1 and all(run.trace == runs[0].trace for run in runs[:5])
    assert {"start-up", "gpu-faster"} <= {line.reason for line in runs[0].trace}


def test_a_remembered_verdict_is_not_taken_for_another_call(forced):
    """A trace has every call estimated afresh."""
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_GPU_START": "eager", "OFFBLAS_PROFILE": TESTS / "profile.toml"}
    settings["PYTHONPATH"] = TESTS.parent / "python"
    command = [sys.executable, TESTS / "programs/near_twins.py"]
    fresh, remembered = (forced.run(*command, trace=trace, **settings).stdout.split() for trace in (True, False))
    assert remembered == fresh == 2 * sorted(set(fresh), key=int)


def test_a_seeded_sample_in_r_is_the_same_twice(forced):
    script = "set.seed(1); cat(sprintf('%a', MASS::mvrnorm(3, numeric(300), crossprod(matrix(rnorm(9e4), 300)))))"
    first, second = (forced.run(need("Rscript"), "-e", script) for _ in range(2))
    assert first.stdout == second.stdout and len(first.stdout.split()) == 900
    forced.assert_routed(first, ["dsyevr"])


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda text: text.replace("version = 1", "version = 99\nnovelty = 1"), "version 99, from a newer offblas"),
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace("link_bytes = 36e9", "link_bytes = nan"), "gpu.link_bytes"),
        (lambda text: text + '[hardware]\ncpu = "Z80"\ngpu = "x"', "another CPU, Z80"),
        (lambda text: text + f'[hardware]\ncpu = "{cpu_model()}"\ngpu = "Voodoo"', "another GPU, Voodoo"),
    ],
)
def test_an_unusable_profile_is_named_once_and_ignored(forced, guest, slow_cpu, change, cause):
    path = slow_cpu["OFFBLAS_PROFILE"]
    path.write_text(change(path.read_text()))
    result = forced.run(guest, "sizes", 600, 600, **slow_cpu)
    (warning,) = result.stderr.splitlines()
    assert str(path) in warning and cause in warning and result.trace == {WAITING: 2}


def cpu_model():
    with open("/proc/cpuinfo") as file:
        return re.findall(r"^(?:model name|CPU part)\s*: (.*)", file.read(), re.MULTILINE)[0].strip()
