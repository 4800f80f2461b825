"""Being a guest in somebody's process."""

import json
import os
import re
import sys

import pytest
from support.harness import OFFLOADED, Line, need, need_module


def test_a_program_that_uses_no_blas_notices_nothing(forced):
    result = forced.run("cat", "/proc/self/status", "/proc/self/maps")
    assert result.stderr == "" and not result.trace
    assert re.search(r"^Threads:\s+1$", result.stdout, re.MULTILINE)
    assert "liboffblas.so" in result.stdout
    assert not re.search("libcuda|libcublas|libopenblas", result.stdout)


@pytest.mark.parametrize("via", ["preload", "system"])
@pytest.mark.parametrize("mode, warnings", [("auto", 0), ("gpu", 1)])
def test_no_gpu_is_mentioned_only_if_it_was_asked_for(no_gpu, guest, via, mode, warnings):
    result = no_gpu.run(guest, "sizes", 2, 1200, 2, via=via, trace=False, OFFBLAS_MODE=mode, OFFBLAS_CONFIG_FILE="")
    assert len((result.stdout + result.stderr).splitlines()) == result.stderr.count("there is no GPU") == warnings


def test_with_no_gpu_no_thread_is_started(no_gpu, guest):
    result = no_gpu.run(guest, "threads", 0, OFFBLAS_GPU_START="eager", OPENBLAS_NUM_THREADS=1)
    assert result.stderr == "" and result.trace == {Line("dgemm", "cpu", "no-gpu"): 2}


def test_the_cost_model_offloads_only_the_large_call(forced, guest):
    result = forced.run(guest, "sizes", 8, 1500, 8, OFFBLAS_MODE="auto", OFFBLAS_GPU_START="eager")
    assert result.trace == {Line("dgemm", "cpu", "small"): 2, Line("dgemm", "gpu", "gpu-faster"): 1}


@pytest.mark.parametrize(
    "setting, reason", [({"OFFBLAS_MODE": "cpu"}, "mode-cpu"), ({"OFFBLAS_GPU_DISABLED_DGEMM": "1"}, "disabled")]
)
def test_settings_keep_a_call_on_the_cpu(forced, guest, setting, reason):
    assert forced.run(guest, **setting).trace == {Line("dgemm", "cpu", reason): 1}


def test_a_gpu_that_does_not_exist_is_named_once(forced, guest):
    result = forced.run(guest, "sizes", 100, 100, OFFBLAS_GPU_LIST=99)
    assert result.trace == {Line("dgemm", "cpu", "no-gpu"): 2}
    assert result.stderr.count("GPU_LIST names device 99") == 1


@pytest.mark.parametrize("via", ["preload", "system"])
def test_a_bad_argument_reaches_the_hosts_xerbla_once(either, guest, via):
    result = either.run(guest, "bad-argument", via=via)
    assert result.stdout == "xerbla DGEMM 10\n"
    either.assert_routed(result, ["dgemm"])


def test_a_forked_child_uses_the_cpu_and_the_parent_keeps_the_gpu(forced, guest):
    assert forced.run(guest, "fork").trace == {OFFLOADED: 2, Line("dgemm", "cpu", "forked"): 1}


def test_an_exiting_child_lets_go_of_the_driver_before_any_exit_handler(forced, on_gpu, guest):
    result = forced.run(guest, "driver-file", "/dev/nvidiactl" if on_gpu else "/dev/full")
    assert result.stdout.splitlines() == ["held", "let go", "held"] and result.trace == {OFFLOADED: 1}


@pytest.mark.parametrize("situation", ["atexit", "small-stack", "traps", "signal", "profiler", "idle"])
def test_the_host_is_undisturbed(forced, guest, situation):
    # With one thread OpenBLAS starts none of its own, which would take signals and spin.
    result = forced.run(guest, situation, OPENBLAS_NUM_THREADS=1, OFFBLAS_COPY_THREADS=4)
    assert result.trace[OFFLOADED] >= 1 and result.stderr == ""


def test_exit_while_another_thread_uses_the_gpu(forced, guest, compile_c):
    # That thread's later calls go to the CPU, where OpenBLAS frees its buffers at exit and crashes.
    result = forced.run(guest, "exit-during-work", status=5, OFFBLAS_CPU_BLAS_LIB=compile_c("idle_blas", "-shared"))
    assert result.trace[OFFLOADED] >= 1 and result.stderr == ""


@pytest.mark.parametrize("fault, offloaded", [("error", 2), ("panic", 2), ("sticky", 0)])
def test_a_device_fault_warns_once_and_the_answers_are_right(emulated, guest, fault, offloaded):
    result = emulated.run(guest, "sizes", 300, 300, 300, EMULATED_FAULT=f"{fault}:12")
    assert result.trace[OFFLOADED] == offloaded
    assert result.trace[Line("dgemm", "cpu", "gpu-failed")] == 3 - offloaded
    assert len(result.stderr.splitlines()) == 1 and "injected" in result.stderr


def test_dlclose_while_the_gpu_threads_live(forced):
    script = f"""
import _ctypes, ctypes, time, numpy as np
library, one, n = ctypes.CDLL({str(forced.preload)!r}), np.ones(1), np.ones(1, np.int32).ctypes
library.dgemm_(b"N", b"N", n, n, n, one.ctypes, one.ctypes, n, one.ctypes, n, one.ctypes, np.ones(1).ctypes, n)
_ctypes.dlclose(library._handle)
time.sleep(0.1)
exit(4)
"""
    assert forced.run(sys.executable, "-c", script, via=None, status=4).trace == {OFFLOADED: 1}


def count_copy_threads(limit=""):
    script = f"""
import os, pathlib, numpy
{limit}
numpy.ones((500, 500)) @ numpy.ones((500, 500))
print(sum(path.read_text() == "offblas-copy\\n" for path in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    return sys.executable, "-c", script


@pytest.mark.parametrize(
    "limit", ["", "threadpoolctl.threadpool_limits(1)", "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"]
)
def test_the_copy_threads_keep_to_the_programs_limits(forced, limit):
    need_module("threadpoolctl")
    result = forced.run(*count_copy_threads(f"import threadpoolctl; {limit}"))
    assert result.trace == {OFFLOADED: 1}
    assert (int(result.stdout) == 0) == (bool(limit) or len(os.sched_getaffinity(0)) == 1)


def test_the_copy_threads_keep_to_a_cgroups_quota(forced):
    """The quota is one core. It is written for both versions of cgroup, in a mount that only this process sees."""
    private = [need("unshare"), "--map-root-user", "--mount"]
    if forced.run(*private, "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup", via=None, status=None).returncode:
        pytest.skip("needs user namespaces")
    script = """set -e
mount -t tmpfs none /sys/fs/cgroup
for group in $(cut -d: -f3 /proc/self/cgroup); do
    mkdir -p /sys/fs/cgroup/cpu/$group /sys/fs/cgroup/$group
    echo 100000 | tee /sys/fs/cgroup/cpu/$group/cpu.cfs_quota_us >/sys/fs/cgroup/cpu/$group/cpu.cfs_period_us
    echo 100000 100000 | tee /sys/fs/cgroup/$group/cgroup.controllers >/sys/fs/cgroup/$group/cpu.max
done
exec "$@"
"""
    result = forced.run(*private, "sh", "-c", script, "sh", *count_copy_threads())
    assert result.trace == {OFFLOADED: 1} and int(result.stdout) == 0


def test_crowded_threads_keep_apart_and_leave_the_programs_own_affinity_alone(forced):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    script = """
import json, os, pathlib, numpy
for _ in range(20):
    numpy.ones((500, 500)) @ numpy.ones((500, 500))
tasks = pathlib.Path("/proc/self/task").iterdir()
print(json.dumps([[(task / "comm").read_text().strip(), sorted(os.sched_getaffinity(int(task.name)))] for task in tasks]))
"""
    cores = sorted(os.sched_getaffinity(0))
    result = forced.run(sys.executable, "-c", script, OPENBLAS_NUM_THREADS=len(cores))
    threads = json.loads(result.stdout)
    copiers = [own for name, own in threads if name == "offblas-copy"]
    assert result.trace == {OFFLOADED: 20} and copiers and all(set(own) < set(cores) for own in copiers)
    assert all(own == cores for name, own in threads if name != "offblas-copy")


def test_a_gpu_with_little_free_memory_works_in_tiles(emulated, guest):
    assert emulated.run(guest, "sizes", 700, EMULATED_MEMORY=1 << 20).trace == {OFFLOADED: 1}


@pytest.mark.parametrize("mode, reason", [("cpu", "mode-cpu"), ("gpu", "mode-gpu")])
def test_after_a_jump_out_of_a_call_later_calls_are_routed(forced, compile_c, mode, reason):
    program = compile_c("jump", "-l:libblas.so.3")
    trace = forced.run(program, OFFBLAS_MODE=mode, OFFBLAS_LOGFILE="", OPENBLAS_NUM_THREADS=1).stderr
    assert re.search(f"m=301 .*reason={reason}", trace)


def test_a_panic_leaves_a_message_and_the_call_to_the_cpu(emulated, guest):
    result = emulated.run(guest, "twice", EMULATED_DEVICES="many")
    assert result.trace == {Line("dgemm", "cpu", "gpu-failed"): 2}
    assert re.fullmatch(r"offblas: internal error at \S+\.rs:.*DEVICES.*\n", result.stderr)


def test_a_thread_that_openmp_has_tied_to_one_core_still_counts_them_all(forced, compile_c):
    cores, program = os.sched_getaffinity(0), compile_c("openmp", "-fopenmp", "-l:libblas.so.3")
    if len(cores) < 2:
        pytest.skip("needs two cores")
    result = forced.run(program, OMP_PROC_BIND="true", OMP_PLACES="threads", OFFBLAS_COPY_THREADS=2)
    masks = dict(re.findall(r"(offblas-\w+) Cpus_allowed: (\S+)", result.stdout))
    assert result.stdout.split()[:2] == [str(len(cores)), "1"] and result.trace == {OFFLOADED: 1}
    assert "offblas-copy" in masks and int(masks["offblas-gpu"].replace(",", ""), 16).bit_count() == len(cores)


@pytest.mark.parametrize(
    "text",
    [
        "a=" + ("{" + "a." * 78 + "a=") * 79 + "1" + "}" * 79,
        "version=3\n" + "".join(f"k{key}{'.a' * 70}=1\n" for key in range(6500)),
        "version=3\na=[" + "{a=1}," * 170_000 + "]",
        "version=3\na=[" + "1," * 500_000 + "]",
    ],
    ids=["deep", "dotted", "tables", "numbers"],
)
@pytest.mark.parametrize("limit", [280_000, "unlimited"])
def test_no_profile_overflows_a_small_stack_or_the_address_space(no_gpu, guest, tmp_path, text, limit):
    (tmp_path / "profile").write_text(text)
    script = f"ulimit -v {limit}; exec {guest} small-stack"
    result = no_gpu.run("bash", "-c", script, OFFBLAS_PROFILE=tmp_path / "profile", OPENBLAS_NUM_THREADS=1, timeout=60)
    assert result.stderr.count("ignoring the profile") == 1
