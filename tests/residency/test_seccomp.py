"""With default settings, no common seccomp filter ends the program for a system call of offblas's."""

import re
import subprocess
import sys

import pytest
from support.harness import need

# Large results, reused matrices and more threads than cores bring out each call that offblas can do without.
CROWDED = {"OFFBLAS_COPY_THREADS": 4, "OFFBLAS_LOGFILE": "stdout"}
WORK = """
import numpy as np
def work():
    a = np.ones((1000, 1000))
    for _ in range(4):
        assert (a @ a[0])[-1] == 1000
    assert (np.ones((2100, 2)) @ np.ones((2, 2100)))[-1, -1] == 2
    assert np.linalg.solve(2 * np.eye(300), a[0, :300])[-1] == 0.5
"""
OPTIONAL_CALLS = {"userfaultfd", "mincore", "sched_setaffinity"}


@pytest.fixture(scope="module")
def confine(compile_c):
    return compile_c("confine")


def numbers(names):
    macros = subprocess.check_output(["cc", "-E", "-dM", "-include", "asm/unistd.h", "-"], input="", text=True)
    values = dict(re.findall(r"#define (__NR\w+) (\w+)", macros))
    found = [values[f"__NR_{name}"] for name in names if f"__NR_{name}" in values]
    return ",".join(values.get(value, value) for value in found)


def systemd_set(name):
    listing = subprocess.check_output([need("systemd-analyze"), "syscall-filter", name], text=True)
    members = re.findall(r"^ +([@\w-]+)$", listing, re.MULTILINE)
    return set().union(*(systemd_set(member) if member.startswith("@") else {member} for member in members))


def routes(build, *command, **settings):
    calls = build.run(*command, **CROWDED | settings).stdout
    assert calls.count("[gpu]") >= 6 and "[cpu]" not in calls
    return calls


@pytest.mark.parametrize("setting", ["auto", "on"])
def test_a_systemd_service_survives(tracked, confine, setting):
    allowed = numbers(systemd_set("@system-service"))
    calls = routes(tracked, confine, "only", allowed, sys.executable, "-c", WORK + "work()", OFFBLAS_RESIDENCY=setting)
    assert (" resident=" in calls) == (setting == "on")


def test_a_matrix_that_a_filter_keeps_from_staying_is_said_to_be_untracked(tracked, confine):
    script = "import numpy as np\na = np.ones((4000, 4000))\nfor _ in range(3):\n    a @ a[0]"
    command = confine, "only", numbers(systemd_set("@system-service")), sys.executable, "-c", script
    trace = tracked.run(*command, OFFBLAS_MODE="auto", OFFBLAS_RESIDENCY="auto", OPENBLAS_NUM_THREADS=1).trace
    assert {line.reason: count for line, count in trace.items()} == {"needs-reuse": 1, "untracked": 2}


def test_a_hardened_service_survives(tracked, emulated, confine):
    # OpenBLAS calls mbind itself.
    allowed = systemd_set("@system-service") - systemd_set("@privileged") - systemd_set("@resources") | {"mbind"}
    routes(tracked, confine, "only", numbers(allowed), sys.executable, "-c", WORK + "work()")


def test_a_filter_that_kills_for_what_offblas_can_do_without(forced, emulated, confine):
    routes(forced, confine, "kill", numbers(OPTIONAL_CALLS), sys.executable, "-c", WORK + "work()")


@pytest.mark.parametrize("earlier", ["pass", "np.ones((1000, 1000)) @ np.ones(1000)", "work()"])
def test_a_filter_that_one_thread_puts_on_later(tracked, emulated, compile_c, earlier):
    script = f"""
import ctypes, concurrent.futures
def confined():
    library = ctypes.CDLL("{compile_c("confine", "-shared", "-fPIC")}")
    assert library.confine(b"kill", b"{numbers(OPTIONAL_CALLS)}") == 0
    work()
{earlier}
concurrent.futures.ThreadPoolExecutor().submit(confined).result()
print("unconfined", flush=True)
work()
"""
    assert " resident=" in routes(tracked, sys.executable, "-c", WORK + script).partition("unconfined")[2]


@pytest.mark.parametrize(
    "action, setting, cause",
    [("kill", "auto", "a seccomp filter is in force"), ("refuse", "on", "Docker's default seccomp")],
)
def test_without_userfaultfd_the_cpu_keeps_level_2_and_doctor_says_why(forced, confine, action, setting, cause):
    prefix = [confine, action, numbers({"userfaultfd"})]
    script = "import numpy as np\na = np.ones((2500, 2500))\nfor _ in range(20): a @ a[0]"
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_GPU_START": "eager", "OPENBLAS_NUM_THREADS": 2}
    result = forced.run(*prefix, sys.executable, "-c", script, OFFBLAS_RESIDENCY=setting, **settings)
    assert [line.route for line in result.trace.elements()] == ["cpu"] * 20
    assert cause in forced.run(*prefix, forced.command, "doctor", via=None, PATH="", OFFBLAS_RESIDENCY=setting).stdout
