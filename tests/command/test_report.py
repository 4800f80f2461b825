"""Reports, of a run and of a trace."""

import json
import re
import signal
import sys

import pytest
from support.harness import TESTS, need

PROFILES = TESTS.parent / "config/profiles"


def command(build, *arguments, **options):
    return build.run(build.command, *arguments, via=None, trace=False, **options)


def reported(build, *program, options=(), **variables):
    result = command(build, "run", "--report", "--json", "report.json", *options, "--", *program, **variables)
    return result, json.loads((result.cwd / "report.json").read_text())


def calls(rows):
    return {row["routine"]: row["calls"] for row in rows}


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_routines_that_are_never_offloaded_are_counted_and_undisturbed(no_gpu, compile_c, binding):
    program = compile_c(
        "other_routines", "-w", "-rdynamic", f"-Wl,-z,{binding}", "-l:liblapack.so.3", "-l:libblas.so.3"
    )
    result, report = reported(no_gpu, program)
    assert (result.stdout, result.stderr) == ("100 6 4 2 15 20 2 5 0\n", "")
    assert calls(report["other_routines"]) == {"ddot": 4, "zdotu": 1, "dgemv": 1, "dgeevx": 1, "idamax": 1}


def test_the_wheels_routines_are_counted_and_the_parts_add_up(either):
    script = """if True:
        import numpy, scipy.linalg, time
        a = numpy.random.default_rng(1).random((300, 300))
        for _ in range(50):
            a @ a[0]
        scipy.linalg.schur(a @ a)
        time.sleep(0.2)"""
    _, report = reported(either, sys.executable, "-c", script, EMULATED_START_TENTHS=2)
    others, traced, wall = calls(report["other_routines"]), calls(report["routines"]), report["wall"]
    assert (others.get("dgemv", 0) + traced.get("dgemv", 0), others["dgees"]) == (50, 2) and "dgemm" in traced
    assert wall.pop("seconds") == pytest.approx(sum(wall.values())) and wall["rest_seconds"] >= 0.2
    assert (wall["offloaded_seconds"] > 0) == (wall["start_and_exit_seconds"] > 0) == (either.route == "gpu")


def test_a_level_2_call_is_counted_once_whatever_its_size(no_gpu):
    script = "import numpy\nfor n in [3000] * 2 + [10] * 3:\n    numpy.ones((n, n)) @ numpy.ones(n)"
    _, report = reported(no_gpu, sys.executable, "-c", script)
    assert (calls(report["other_routines"])["dgemv"], calls(report["routines"])["dgemv"]) == (3, 2)


def test_many_small_calls_are_all_counted(no_gpu):
    script = "import numpy\na = numpy.ones((9, 9))\nfor _ in range(30000):\n    a @ a.copy()"
    _, report = reported(no_gpu, sys.executable, "-c", script)
    (row,) = report["routines"]
    assert row["reasons"] == {"small": 30000} and row["seconds"] == pytest.approx(report["wall"]["cpu_seconds"])


def test_a_script_of_only_other_routines_gets_a_table(no_gpu):
    script = "a <- matrix(1, 500, 500); for (i in 1:7) a %*% a[, 1]"
    text = command(no_gpu, "run", "--report", need("Rscript"), "-e", script).stderr
    assert re.search(r"^dgemv +7 ", text, re.MULTILINE) and "wall time" in text and "no call" not in text


def test_an_exception_passes_through_a_timed_routine(no_gpu, compile_c):
    result, report = reported(no_gpu, compile_c("throwing", "-rdynamic", "-l:libblas.so.3", "-lstdc++"))
    assert result.stdout == "caught\n" and calls(report["other_routines"]) == {"dgemv": 1}


def test_a_call_that_the_gpu_would_decline_promises_nothing(no_gpu):
    script = "s <- crossprod(matrix(runif(1e6), 1000)); s[1000, 1000] <- -1; try(chol(s), silent = TRUE)"
    _, report = reported(no_gpu, need("Rscript"), "-e", script, options=["--profile", "h200"], OPENBLAS_NUM_THREADS=1)
    rows = {row["routine"]: row for row in report["routines"]}
    assert rows["dpotrf"]["would_save_seconds"] == 0 < rows["dsyrk"]["would_save_seconds"]
    assert report["forecast"]["cpu_threads"] == 1 and "cores" not in report["forecast"]["profile"]


def test_a_report_that_cannot_be_written_is_refused_before_the_run(no_gpu, tmp_path):
    profile = tmp_path / "profile"
    profile.write_text((PROFILES / "h200.toml").read_text())
    for file, cause in [(tmp_path / "absent/report", "cannot write"), (profile, "would overwrite")]:
        result = command(no_gpu, "run", "--report", "--json", file, "--profile", profile, "echo", "ran", status=1)
        assert cause in result.stderr and result.stdout == "" and profile.read_text()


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
offblas: dgemm[cpu] m=2000 n=2000 k=2000 reason=no-gpu predicted_cpu=900ms predicted_gpu=- actual=1000ms start=1500000 pid=1 tid=1
offblas: dgemm[gpu] m=9 n=9 k=9 reason=gpu-faster predicted_cpu=900ms predicted_gpu=9ms actual=100ms moved=64 start=1 pid=2 tid=2
> offblas: dgesdd[cpu] m=4000 n=4000 jobz=S reason=no-gpu predicted_cpu=8000ms predicted_gpu=- actual=9000ms start=1000000 pid=1 tid=1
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
    assert product["would_save_seconds"] == 0 and 8.5 < svd["would_save_seconds"] < svd["inclusive_seconds"] == 9
    assert 0.3 < svd["would_save_seconds"] - report["forecast"]["would_save_seconds"] < 1.5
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


def line(call, start, seconds, process=1, more=""):
    """Of a run with no GPU, on a CPU that is as fast as estimated."""
    routine, sizes = call.split(" ", 1)
    times = f"predicted_cpu={1e3 * seconds}ms predicted_gpu=- actual={1e3 * seconds}ms start={round(1e6 * start)}"
    return f"offblas: {routine}[cpu] {sizes} reason=no-gpu {times} pid={process} tid={process} threads=1 {more}\n"


def forecast(build, folder, lines, wall, **variables):
    log = folder / "log"
    log.write_text("".join(lines) + f"offblas: [run] actual={1000 * wall}ms end={wall * 10**6} pid=1\n")
    return json.loads(command(build, "report", log, "--json", "--profile", "h100", **variables).stdout)


PRODUCT = "dgemm m=4000 n=4000 k=4000"


def test_workers_share_the_wall_time_and_queue_for_their_starts(no_gpu, tmp_path):
    lines = [line(PRODUCT, 1 + 3 * turn, 3, process) for turn in range(3) for process in range(2, 10)]
    report = forecast(no_gpu, tmp_path, lines, 11)
    assert (report["wall"]["cpu_seconds"], report["wall"]["rest_seconds"]) == pytest.approx((9, 2))
    assert 2.9 < report["forecast"]["wall_seconds"] < 3.5
    assert report["forecast"]["speed_up"] == pytest.approx(11 / report["forecast"]["wall_seconds"])


@pytest.mark.parametrize(
    "reason, later, variables",
    [
        ("forked", line(PRODUCT, 3, 6, 2, "forked_from=1"), {}),
        ("left-to-program", line(PRODUCT, 3, 6, more="kept=left-to-program"), {}),
        ("untracked", line("dgemv m=9000 n=9000", 3, 6, more="repeated=648000000 untracked=1"), {}),
        (None, line("dpotrf n=9000", 3, 6), {"OFFBLAS_GPU_DISABLED_DPOTRF": 1}),
        (None, line("dsyevd n=9000", 3, 6), {"OFFBLAS_GPU_MEMORY_LIMIT": "400M"}),
    ],
)
def test_a_forecast_allows_for_what_would_keep_a_call_from_the_gpu(no_gpu, tmp_path, reason, later, variables):
    first = line(PRODUCT, 0, 3)
    report = forecast(no_gpu, tmp_path, [first, later], 10, **variables)
    assert 7 < report["forecast"]["wall_seconds"] < 8
    assert [idle["reason"] for idle in report["idle"]] == [reason] * bool(reason)
    unhindered = re.sub("forked_from=1|kept=.*|untracked=1", "", later)
    assert forecast(no_gpu, tmp_path, [first, unhindered], 10)["forecast"]["wall_seconds"] < 3


def test_the_calls_that_numpys_layer_passes_on_are_the_programs_own(no_gpu):
    script = "import numpy; x = numpy.random.rand(900, 400); numpy.linalg.eigh(x.T @ x)"
    text = no_gpu.run(no_gpu.command, "run", "--report", sys.executable, "-c", script, via=None, trace=False).stderr
    assert {"dsyrk", "dsyevd"} <= set(re.findall(r"^(\w+) +1 ", text, re.MULTILINE)) and "dsytrd" not in text


def test_the_gain_that_needs_no_gpu_is_named_and_a_saved_trace_gives_the_same_report(no_gpu):
    script = "x <- matrix(runif(2000 * 300), 2000); d <- dist(x); k <- cor(x); e <- eigen(x[1:300, ])"
    options = ["--profile", "4090", "--save", "saved"]
    result, report = reported(no_gpu, need("Rscript"), "-e", script, options=options, OPENBLAS_NUM_THREADS=1)
    gain = report["forecast"]
    saved = gain["saved_without_gpu_seconds"] + gain["saved_by_gpu_seconds"]
    assert gain["plain_seconds"] - gain["wall_seconds"] == pytest.approx(saved)
    assert "workspace-query" not in report["total"]["reasons"]
    again = json.loads(command(no_gpu, "report", result.cwd / "saved", "--profile", "4090", "--json").stdout)
    assert again["forecast"]["wall_seconds"] == pytest.approx(gain["wall_seconds"], abs=1e-3)
    text = command(no_gpu, "report", result.cwd / "saved", "--profile", "h100").stdout
    assert re.search(r"^dgeev +1 ", text, re.MULTILINE) and "(inner)" in text and "dgehrd" not in text
    assert "dgehrd" in command(no_gpu, "report", result.cwd / "saved", "--inner").stdout

    # Whether dist has really gained depends on how busy this machine is, so the test sets R's own time.
    def with_plain_time(milliseconds, *options):
        trace = re.sub(r"(?<=dist\[layer\] plain=)[\d.]+", milliseconds, (result.cwd / "saved").read_text())
        (result.cwd / "edited").write_text(trace)
        return command(no_gpu, "report", result.cwd / "edited", "--profile", "h100", *options).stdout

    assert "dist" not in json.loads(with_plain_time("0", "--json"))["faster_without_gpu"]
    assert "dist" in json.loads(with_plain_time("60000", "--json"))["faster_without_gpu"]
    ending = r"would take about .* a speed-up of .*\n  saved with no GPU .* dist.*\n  saved by the GPU .*\n$"
    assert re.search(ending, with_plain_time("60000"))


def test_a_report_gives_the_remedy_for_what_has_lost_time(emulated, guest):
    variables = {"OFFBLAS_MODE": "auto", "EMULATED_PROGRAM_HAS_CUDA": 1, "OPENBLAS_NUM_THREADS": 1}
    _, report = reported(emulated, guest, "sizes", *[1200] * 10, **variables)
    (idle,) = [idle for idle in report["idle"] if idle["reason"] == "left-to-program"]
    assert "GPU_START=eager" in idle["text"] and idle["lost_seconds"] < report["wall"]["cpu_seconds"]
