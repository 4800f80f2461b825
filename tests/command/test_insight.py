"""explain, doctor and calibrate."""

import json
import math
import os
import re
import sys

import pytest
import tomllib
from support.harness import TESTS, outdated_openblas, parse_trace

README = TESTS.parent / "README.md"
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


@pytest.mark.parametrize(
    "function, call",
    [
        ("crossprod 50000 500", "dsyrk 500 50000"),
        ("%*% 30 4000 500", "dgemm 30 500 4000"),
        ("solve 3000 1", "dgesv 3000 1"),
        ("np.linalg.eigh 2000 2000", "dsyevd 2000"),
        ("eigvalsh 2000", "dsyevd 2000 jobz=N"),
        ("lm 50000 500", "dqrls 50000 500 1"),
        ("stats::cov 50000 500", "dsyrk 500 50000"),
        ("np.cov 500 50000", "dsyrk 500 50000"),
        ("sklearn.linear_model.Ridge 500 50000", "dsyrk 500 50000"),
    ],
)
def test_explain_takes_the_functions_that_users_know(no_gpu, function, call):
    assert explain(no_gpu, "--profile=h100", *function.split()) == explain(no_gpu, "--profile=h100", *call.split())


def test_explain_answers_for_every_function_in_the_manuals_table(no_gpu):
    manual = README.with_name("docs").joinpath("functions.md").read_text()
    table = "".join(line for line in manual.split("\n## ")[0].splitlines() if line.startswith("|"))
    names = {name for name in table.split("`")[1::2] if " " not in name}
    assert len(names) > 40
    for name in names:
        assert explain(no_gpu, "--profile=h100", name, 3000)["cpu_seconds"] > 0, name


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
        ("crosprod 5", "nearest is crossprod"),
        ("dgemm 5 5", "m n k"),
        ("eigh 5 6", "order"),
        ("dgemm 5 x 5", '"x"'),
        ("dgemm -5", "-5 is not a dimension"),
        ("dorgqr 1 2 3", "not a valid call"),
        ("dgesdd 5 job=N", "jobz"),
        ("--profile /dev/null dgemm 5", "not a regular file"),
        ("--profile 4080 dgemm 5", "jetson-nano"),
    ],
)
def test_explain_names_bad_input(no_gpu, arguments, cause):
    assert cause in command(no_gpu, "explain", *arguments.split(), status=1).stderr


def test_doctor_checks_the_clients_and_the_answers(either):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    found = command(either, "doctor", PATH=path).stdout
    assert re.search(r"python3 is intercepted, and has /.*numpy.libs/libscipy_openblas", found)
    assert f"right on the {either.route.upper()}" in found


def test_doctor_names_a_slow_cpu_library_and_the_remedy(no_gpu):
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    found = command(no_gpu, "doctor", PATH=path, **outdated_openblas()).stdout
    assert re.findall(r"^note +(.{14}).*SSE.*\n +-> .*OPENBLAS_CORETYPE=", found, re.MULTILINE) == [
        f"{topic:14}" for topic in ("CPU library", "R", "Python")
    ]


@pytest.mark.parametrize(
    "variables, pattern",
    [
        ({"EMULATED_BOARD": "geforce"}, r"ok +doubles +emulated; dgemm of order 4096 is predicted at [\d.]+ times"),
        (
            {"EMULATED_BOARD": "geforce", "EMULATED_CUDA": 12},
            r"note +doubles +not emulated.*\n.*offblas cuda install.* [\d.]+ times",
        ),
        ({"EMULATED_BOARD": "nano"}, r"ok +doubles +not emulated, since that takes compute capability 8"),
    ],
    ids=["emulated", "old cuBLAS", "old GPU"],
)
def test_doctor_says_whether_doubles_are_emulated(emulated, variables, pattern):
    # With no clients on the PATH, it has none to check.
    assert re.search(pattern, command(emulated, "doctor", status=None, PATH="", **variables).stdout)


def test_the_setting_finds_a_profile_by_its_card(emulated):
    by_name = command(emulated, "explain", "dgemm", "4096", OFFBLAS_PROFILE="rtx4090")
    assert "(profile rtx4090)" in by_name.stdout and "emulated doubles" in by_name.stdout and not by_name.stderr


def test_the_readme_has_the_predictions_of_each_cards_profile(no_gpu):
    rows = re.findall(r"^\| (.+?)((?: \| (?:[\d.]+×|CPU)){4}) \|$", README.read_text(), re.MULTILINE)
    assert len(rows) == 10
    for card, cells in rows:
        for routine, cell in zip(["dgemm", "dpotrf", "dgeqrf", "dsyevd"], cells.split(" | ")[1:], strict=True):
            answer = json.loads(command(no_gpu, "explain", "--json", "--profile", card, routine, "6000").stdout)
            assert (answer["route"] == "cpu") == (cell == "CPU"), (card, routine)
            if cell != "CPU":
                speed_up = answer["cpu_seconds"] / answer["gpu_seconds"]
                assert speed_up == pytest.approx(float(cell.removesuffix("×")), rel=0.05), (card, routine)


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
    assert (profile["version"], profile["source"]) == (5, "measured")
    assert {"product", "lu", "singular-values"} <= set(profile["algorithms"])
    assert all(len(parameters) == 7 and parameters["margin"] >= 1 for parameters in profile["algorithms"].values())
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


@pytest.mark.parametrize("card", ["3060", "4090", "h200"])
def test_explain_agrees_with_its_own_figures(no_gpu, card):
    for routine, rows, columns in [("crossprod", 100, 1), ("dpotrf", 1, 1), ("dgeqrf", 10, 1)]:
        for order in (50, 120, 300, 700, 1600, 4000):
            sizes = [str(rows * order), str(columns * order)][: 1 if routine == "dpotrf" else 2]
            words = "explain", "--profile", card, routine, *sizes
            answer = json.loads(command(no_gpu, *words, "--json").stdout)
            assert (answer["route"] == "gpu") == ((answer["crossover"] or math.inf) <= rows * order)
            if answer["route"] == "cpu" and (answer["gpu_seconds"] or math.inf) < answer["cpu_seconds"]:
                assert "\nMargin " in command(no_gpu, *words).stdout
