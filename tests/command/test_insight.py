"""explain, report, doctor and calibrate."""

import json
import os
import re
import signal
import sys

import pytest
import tomllib
from support.harness import TESTS, parse_trace

PROFILES = TESTS.parent / "config/profiles"


def command(build, *arguments, **options):
    return build.run(build.command, *arguments, via=None, trace=False, **options)


def explain(build, *arguments, **variables):
    return json.loads(command(build, "explain", "--json", *arguments, **variables).stdout)


def test_a_nano_keeps_doubles_and_offloads_singles(no_gpu):
    nano = ("--profile", PROFILES / "jetson-nano.toml")
    double, single = (explain(no_gpu, *nano, routine, 2800, 2800) for routine in ("dsyrk", "ssyrk"))
    assert (double["route"], double["reason"], double["crossover"]) == ("cpu", "cpu-faster", None)
    assert (single["route"], single["reason"]) == ("gpu", "gpu-faster") and single["gpu_seconds"] < single[
        "cpu_seconds"
    ]
    assert [explain(no_gpu, *nano, "ssyrk", single["crossover"] + step)["route"] for step in (-1, 0)] == ["cpu", "gpu"]


@pytest.mark.parametrize("path", sorted(PROFILES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_known_profile_is_built_in(no_gpu, path):
    assert explain(no_gpu, "--profile", path.stem, "sgemm", 4000) == explain(no_gpu, "--profile", path, "sgemm", 4000)


def test_explain_agrees_with_the_trace(either, guest):
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_GPU_START": "eager"}
    trace = either.run(guest, "sizes", 900, OFFBLAS_LOGFILE="", **settings).stderr
    answer = explain(either, "dgemm", 900, "update=C", **settings)
    assert parse_trace(trace) == [("dgemm", either.route, answer["reason"])]
    assert f"predicted_cpu={answer['cpu_seconds'] * 1e3:.3f}ms" in trace


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("dgemn 5", "nearest is dgemm"),
        ("dgemm 5 5", "m n k"),
        ("dgemm 5 x 5", '"x"'),
        ("dgemm -5", "-5 is not a dimension"),
        ("dorgqr 1 2 3", "not a valid call"),
        ("dgesdd 5 job=N", "jobz"),
        ("--profile /dev/null dgemm 5", "not a regular file"),
        ("--profile nano dgemm 5", "jetson-nano"),
    ],
)
def test_explain_names_bad_input(no_gpu, arguments, cause):
    assert cause in command(no_gpu, "explain", *arguments.split(), status=1).stderr


def test_run_reports_on_child_processes_and_keeps_the_status(either, guest):
    script = f"{guest} sizes 300 2 & {guest}; wait; exit 9"
    result = either.run(either.command, "run", "--report", "sh", "-c", script, via=None, status=9)
    row = re.findall(r"^dgemm +(\d+) +(\d+)", result.stderr, re.MULTILINE)
    assert row == [("3", "3" if either.route == "gpu" else "0")] and result.stdout == ""
    assert result.trace.total() == 3


def test_run_with_a_report_relays_a_signal_and_dies_of_it(no_gpu):
    result = command(
        no_gpu, "run", "--report", "sh", "-c", "sleep 0.3; kill $PPID; exec sleep 60", status=-signal.SIGTERM
    )
    assert "no call was intercepted" in result.stderr


TRACE = """noise
offblas: dgemm[cpu] m=2000 n=2000 k=2000 reason=no-gpu predicted_cpu=1ms predicted_gpu=- actual=1000ms start=1500000 pid=1 tid=1
offblas: dgemm[gpu] m=9 n=9 k=9 reason=gpu-faster predicted_cpu=900ms predicted_gpu=9ms actual=100ms moved=64 start=1 pid=2 tid=2
> offblas: dgesdd[cpu] m=4000 n=4000 jobz=S reason=no-gpu predicted_cpu=1ms predicted_gpu=- actual=9000ms start=1000000 pid=1 tid=1
offblas: dgemm[cpu] m=2000 n=
"""


def test_report_sums_up_a_trace(no_gpu, tmp_path):
    log, timeline = tmp_path / "log", tmp_path / "timeline.json"
    log.write_text(TRACE)
    result = command(no_gpu, "report", log, "--json", "--profile", "h200", "--timeline", timeline)
    report = json.loads(result.stdout)
    svd, product = report["routines"]
    assert "left out: 1" in result.stderr and report["processes"] == 2
    assert (svd["routine"], svd["seconds"], report["total"]["seconds"]) == ("dgesdd", 8, pytest.approx(9.1))
    assert (product["gpu_calls"], product["bytes_moved"], product["seconds_saved"]) == (1, 64, pytest.approx(0.8))
    assert product["reasons"] == {"no-gpu": 1, "gpu-faster": 1}
    # The offloaded SVD would make no product of its own.
    assert product["would_save_seconds"] == 0 and 8.5 < svd["would_save_seconds"] < 9
    assert report["forecast"]["would_save_seconds"] == pytest.approx(svd["would_save_seconds"] - (0.65 + 0.6 + 0.44))
    events = json.loads(timeline.read_text())["traceEvents"]
    assert [(event["name"], event["ts"], event["dur"]) for event in events][2] == ("dgesdd[cpu]", 999_999, 9e6)
    assert "overwrite" in command(no_gpu, "report", log, "--timeline", log, status=1).stderr
    assert "missing" in command(no_gpu, "report", "missing", status=1).stderr and log.read_text() == TRACE


def test_a_timeline_overwrites_no_input_and_can_come_from_a_pipe(no_gpu, tmp_path):
    profile = (PROFILES / "h200.toml").read_text()
    for name, text in [("log", TRACE), ("profile", profile)]:
        (tmp_path / name).write_text(text)
    (tmp_path / "link").hardlink_to(tmp_path / "log")

    def report(script, **options):
        return no_gpu.run("bash", "-c", script, via=None, trace=False, cwd=tmp_path, offblas=no_gpu.command, **options)

    for arguments in ["log --timeline link", "- --timeline log <log", "log --profile profile --timeline profile"]:
        assert "would overwrite" in report(f"$offblas report {arguments}", status=1).stderr
    report("trap '' XFSZ; ulimit -f 0; $offblas report log --timeline partial", status=1)
    report("cat log | TMPDIR=. $offblas report - --timeline timeline")
    files = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert [event["ts"] for event in json.loads(files.pop("timeline"))["traceEvents"]] == [1_499_999, 0, 999_999]
    assert files == {"log": TRACE, "link": TRACE, "profile": profile}


def test_doctor_checks_the_clients_and_the_answers(either):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    found = command(either, "doctor", PATH=path).stdout
    assert "python3 is intercepted" in found and f"right on the {either.route.upper()}" in found


def test_doctor_gives_each_problem_a_remedy(no_gpu, tmp_path):
    (tmp_path / "Rscript").write_text("#!/bin/sh\n")
    (tmp_path / "Rscript").chmod(0o755)
    broken = {"PATH": tmp_path, "OFFBLAS_CPU_BLAS_LIB": "libm.so.6", "OFFBLAS_TILE": 1, "OFFBLAS_PROFILE": "absent"}
    found = re.findall(
        r"^PROBLEM (.{14}).*\n +-> \w", command(no_gpu, "doctor", status=1, **broken).stdout, re.MULTILINE
    )
    assert [topic.strip() for topic in found] == ["CPU library", "config", "profile", "R"]


def test_calibrate_writes_a_profile_that_is_then_used(forced, guest, tmp_path):
    settings = {"XDG_CONFIG_HOME": tmp_path, "OFFBLAS_PROFILE": "auto", "OFFBLAS_MODE": "auto"}
    command(forced, "calibrate", "--seconds", 2, **settings)
    (path,) = (tmp_path / "offblas").iterdir()
    profile = tomllib.loads(path.read_text())
    assert (profile["version"], profile["source"]) == (4, "measured")
    assert {"product", "lu", "singular-values"} <= set(profile["algorithms"])
    assert all(len(parameters) == 6 and parameters["margin"] >= 1 for parameters in profile["algorithms"].values())
    here, named = (
        explain(forced, *option, "dgemm", 300, "update=C", **settings) for option in ([], ["--profile", path])
    )
    assert str(path) in here["machine"] and here["cpu_seconds"] == named["cpu_seconds"]
    assert (
        f"predicted_cpu={here['cpu_seconds'] * 1e3:.3f}ms" in forced.run(guest, OFFBLAS_LOGFILE="", **settings).stderr
    )


def test_a_calibration_that_fails_keeps_the_old_profile(no_gpu, emulated, tmp_path):
    path = tmp_path / "profile.toml"
    path.write_text("old")
    assert "there is no GPU" in command(no_gpu, "calibrate", "-o", path, status=1).stderr
    assert "injected" in command(emulated, "calibrate", "-o", path, status=1, EMULATED_FAULT="sticky:9").stderr
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
