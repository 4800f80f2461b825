"""What the trace holds, where it is written, and that it never holds the program up."""

import os
import re
import subprocess
import sys

import pytest
from support.harness import OFFLOADED, parse_trace


@pytest.mark.parametrize("via", ["preload", "system", "both"])
def test_each_call_is_traced_once_however_small(either, guest, via):
    result = either.run(guest, "sizes", 1, 2, 300, via=via)
    assert result.trace.total() == 3
    either.assert_routed(result, ["dgemm"])


def test_the_trace_goes_where_it_is_told(no_gpu, guest):
    line = r"offblas: dgemm\[cpu\] m=300 n=300 k=300 update=C reason=\S+ predicted_cpu=\S+ predicted_gpu=\S+ actual=\S+"
    line += r" start=\d+ pid=\d+ tid=\d+ threads=\d+\n"
    assert re.fullmatch(line, no_gpu.run(guest, OFFBLAS_LOGFILE="").stderr)
    assert re.fullmatch(line, no_gpu.run(guest, OFFBLAS_LOGFILE="stdout").stdout)
    unwritable = no_gpu.run(guest, "sizes", 2, 2, OFFBLAS_LOGFILE="/dev/null/log").stderr
    assert unwritable.count("cannot write LOGFILE") == 1 and len(parse_trace(unwritable)) == 2


def test_a_local_log_does_not_follow_a_folder_that_became_a_symlink(no_gpu, tmp_path):
    for folder in ("logs", "precious"):
        (tmp_path / folder).mkdir()
    (tmp_path / "nvblas.conf").write_text("NVBLAS_TRACE_LOG_ENABLED\nNVBLAS_LOGFILE logs/log")
    product = "numpy.ones((9, 9)) @ numpy.ones((9, 9))"
    script = f"import os, numpy; {product}; os.rename('logs', 'old'); os.symlink('precious', 'logs')"
    script += f"; os.closerange(3, 1000); {product}"
    result = no_gpu.run(sys.executable, "-c", script, trace=False, cwd=tmp_path, OFFBLAS_CONFIG_FILE="")
    assert "dgemm" in (tmp_path / "old/log").read_text() and "cannot write LOGFILE" in result.stderr
    assert not list((tmp_path / "precious").iterdir())


def test_a_local_config_does_not_log_through_a_symlink(no_gpu, guest, tmp_path):
    (tmp_path / "precious").write_text("")
    (tmp_path / "log").symlink_to("precious")
    (tmp_path / "nvblas.conf").write_text("NVBLAS_TRACE_LOG_ENABLED\nNVBLAS_LOGFILE log")
    result = no_gpu.run(guest, trace=False, cwd=tmp_path, OFFBLAS_CONFIG_FILE="")
    assert (tmp_path / "precious").read_text() == "" and "cannot write LOGFILE" in result.stderr


@pytest.mark.parametrize("reader", ["closed", "asleep"])
def test_a_trace_that_nobody_reads_does_not_stop_the_program(no_gpu, guest, reader):
    read, write = os.pipe()
    if reader == "closed":
        os.close(read)
    environment = os.environ | no_gpu.variables | {"LD_PRELOAD": str(no_gpu.preload), "OFFBLAS_TRACE_LOG_ENABLED": "1"}
    result = subprocess.run([guest, "sizes", *["2"] * 2000], env=environment, stderr=write, timeout=60, check=False)
    assert result.returncode == 0


def test_lines_from_many_threads_and_processes_stay_whole(forced, guest):
    script = f"{guest} crowd & {guest} crowd; wait"
    log = forced.run("sh", "-c", script, OFFBLAS_LOGFILE="", OPENBLAS_NUM_THREADS=1).stderr
    assert parse_trace(log) == [OFFLOADED] * len(log.splitlines()) == [OFFLOADED] * 2 * 64


@pytest.mark.parametrize("log", ["log", "stderr"])
def test_a_trace_that_reaches_the_file_size_limit_is_cut_short(no_gpu, guest, log):
    result = no_gpu.run("bash", "-c", f"ulimit -f 4; exec {guest} many 100 2>>log", OFFBLAS_LOGFILE=log)
    assert (result.cwd / "log").stat().st_size == 4096


@pytest.mark.parametrize("options", ["", "--report"])
def test_a_named_pipe_gets_the_whole_trace(no_gpu, guest, options):
    script = f"mkfifo pipe; cat pipe & sleep 0.3; {no_gpu.command} run {options} {guest} many 3000; wait"
    result = no_gpu.run("bash", "-c", script, via=None, OFFBLAS_LOGFILE="pipe", timeout=60)
    assert len(parse_trace(result.stdout)) == 3000 and "cannot" not in result.stderr


def test_the_trace_never_goes_to_a_descriptor_that_the_program_has_taken_over(no_gpu):
    script = """if True:
        import os, numpy
        numpy.ones((9, 9)) @ numpy.ones((9, 9))
        own = os.open("own", os.O_WRONLY | os.O_CREAT)
        assert own == 3
        for descriptor in range(4, 300):
            os.dup2(own, descriptor)
        numpy.ones((9, 9)) @ numpy.ones((9, 9))"""
    result = no_gpu.run(sys.executable, "-c", script)
    assert result.trace.total() == 2 and (result.cwd / "own").read_text() == ""
