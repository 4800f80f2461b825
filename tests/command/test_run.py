"""`offblas run`, with and without a report, leaves the program as it would be without it."""

import os
import re
import signal
import subprocess
import time

import pytest
from support.harness import installed
from support.pages import marked_mib, need_huge_pages

with_and_without_report = pytest.mark.parametrize("options", ["", "--report"], ids=["plain", "report"])


@pytest.fixture
def shell(no_gpu):
    """Runs a bash script in which `$run` is `offblas run` with the options."""

    def run(script, options="--report", **variables):
        command = f"{no_gpu.command} run {options} --"
        return no_gpu.run("bash", "-c", script, via=None, trace=False, run=command, **variables)

    return run


@with_and_without_report
@pytest.mark.parametrize("state", ["", "--ignore-signal=PIPE,CHLD,HUP,XFSZ --block-signal=USR1,TERM"])
def test_the_program_inherits_ignored_and_blocked_signals(shell, options, state):
    show = "grep -E 'Sig(Ign|Blk)' /proc/self/status"
    assert shell(f"env {state} $run {show}", options).stdout == shell(f"env {state} {show}").stdout != ""


@with_and_without_report
def test_the_program_inherits_its_descriptors_and_no_others(shell, options):
    assert shell("$run ls /proc/self/fd <&-", options).stdout == shell("ls /proc/self/fd <&-").stdout == "0\n1\n2\n"


@with_and_without_report
@pytest.mark.parametrize(
    "script",
    [
        "$run sh -c 'exit 7' 2>/dev/full",
        "$run sh -c 'sleep 0.2; exit 7' 2>&1 | true; exit ${PIPESTATUS[0]}",
        "ulimit -f 0; $run sh -c 'exit 7' 2>errors",
        "env --ignore-signal=CHLD $run sh -c 'exit 7'",
        "echo exit 7 >plain; chmod +x plain; $run ./plain",
    ],
    ids=["full stderr", "unread stderr", "file limit", "SIGCHLD ignored", "no interpreter line"],
)
def test_the_status_is_the_programs(shell, options, script):
    shell(script, options, status=7)


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN + 1], ids=str)
def test_any_signal_reaches_a_reported_program(shell, number):
    shell(f"$run bash -c 'trap \"exit 7\" {number:d}; kill -{number:d} $PPID; while :; do sleep 0.01; done'", status=7)


def test_killing_the_command_kills_the_program_and_leaves_no_file(no_gpu, guest, tmp_path):
    command = [no_gpu.command, "run", "--report", "sh", "-c", f"{guest}; echo; exec sleep 60"]
    environment = os.environ | no_gpu.variables | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        # The output ends once the program has.
        process.communicate(timeout=30)
    assert not list(tmp_path.iterdir())


def test_a_process_that_outlives_the_report_is_undisturbed(shell, guest, tmp_path):
    script = f"$run sh -c '(while [ ! -e go ]; do sleep 0.01; done; {guest}; echo $? >status) >out 2>&1 &'; touch go"
    shell(script, cwd=tmp_path, TMPDIR=tmp_path)
    while not (tmp_path / "status").exists() or not (tmp_path / "status").read_text():
        time.sleep(0.01)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"go": "", "out": "", "status": "0\n"}


def test_a_report_needs_neither_disk_nor_much_memory(shell, guest):
    result = shell(f"ulimit -f 0; ulimit -S -d 30000; $run sh -c 'ulimit -d unlimited; exec {guest} many 200000'")
    assert re.search(r"^dgemm +200000 ", result.stderr, re.MULTILINE)


def test_the_users_preloads_come_first_unless_they_are_a_blas(no_gpu):
    blas = installed("libopenblas.so.0")
    for own, expected in [
        ("libm.so.6 libdl.so.2", f"libm.so.6:libdl.so.2:{no_gpu.preload}"),
        (f"libm.so.6:{blas}", f"libm.so.6:{no_gpu.preload}:{blas}"),
        (f"{no_gpu.preload}:libm.so.6", f"{no_gpu.preload}:libm.so.6"),
    ]:
        assert no_gpu.run("printenv", "LD_PRELOAD", LD_PRELOAD=own).stdout == expected + "\n"


@pytest.mark.parametrize(
    "function, has_blas, setting, is_marked",
    [
        ("malloc", True, "auto", True),
        ("malloc", True, "off", False),
        ("calloc", True, "auto", False),
        ("malloc", False, "auto", False),
    ],
)
def test_huge_pages_are_for_what_a_program_with_a_blas_fills(no_gpu, compile_c, function, has_blas, setting, is_marked):
    need_huge_pages()
    program = compile_c("blocks", *["-Wl,--no-as-needed", "-l:libblas.so.3"] * has_blas)
    result = no_gpu.run(program, function, GLIBC_TUNABLES="", OFFBLAS_HUGE_PAGES=setting)
    assert (marked_mib(result.stdout) >= 80) == is_marked


@pytest.mark.parametrize(
    "own, expected", [(["-u", "OPENBLAS_THREAD_TIMEOUT"], "26"), (["OPENBLAS_THREAD_TIMEOUT=28"], "28")]
)
def test_openblas_spins_briefly_unless_the_user_has_chosen(no_gpu, own, expected):
    result = no_gpu.run("env", *own, no_gpu.command, "run", "printenv", "OPENBLAS_THREAD_TIMEOUT", via=None)
    assert result.stdout == expected + "\n"
