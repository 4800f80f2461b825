"""How bench/programs.py judges runs and keeps its result, and how the manual shows them. The times here are made up."""

import json
import re
import sys

import pytest
from support.harness import TESTS

BENCH = TESTS.parent / "bench"
PAGE = TESTS.parent / "docs/benchmarks.md"
# At the end, since both folders have a package named `support`.
sys.path.append(str(BENCH))

import chart
from suite import catalog, figures, results, targets


def runs(openblas=60, offblas=10, no_gpu=30, rest=9):
    parts = dict.fromkeys(figures.PARTS, 0) | {"offloaded_seconds": offblas - rest, "rest_seconds": rest}
    return {
        "openblas": {"seconds": openblas, "output": "1.5"},
        "offblas": {"seconds": offblas, "output": "1.5", "gpu_calls": 1, "parts": parts},
        "no_gpu": {"seconds": no_gpu, "output": "1.5", "gpu_calls": 0},
    }


def whole_suite(**changed):
    return {name: runs() for name in catalog.SUITE} | changed


def marked_part(page):
    return re.search(r"<!-- gate: packages -->.*<!-- gate: scripts -->.*?<!-- end -->", page.read_text(), re.DOTALL)[0]


def render(no_gpu, folder, *suites):
    host = {"gpu": "a made-up GPU", "cuda": "13", "cores": 1, "cpu": "a CPU", "openblas": "OpenBLAS 0"}
    files = [folder / f"{index}.json" for index in range(len(suites))]
    for file, programs in zip(files, suites, strict=True):
        file.write_text(json.dumps({"version": 2, "date": "2999-01-01", "host": host, "programs": programs}))
    page = folder / "page.md"
    page.write_text(PAGE.read_text())
    published = sorted(BENCH.glob("results/*.json"))
    no_gpu.run(sys.executable, BENCH / "render.py", *published, *files, "--page", page, via=None)
    return marked_part(page)


def test_every_workload_is_in_the_catalog():
    files = {file for pattern in ("*.R", "*.py") for file in catalog.WORKLOADS.rglob(pattern)}
    assert {program.script for program in catalog.PROGRAMS.values()} == files
    assert (targets.LEAST_GAINS | targets.LEAST_GAINS_WITHOUT_GPU).keys() <= catalog.SUITE.keys()


@pytest.mark.parametrize(
    ("name", "expected", "found", "agree"),
    [
        ("scipy_rbf", "0.123456 -7", "0.123457 -7", True),
        ("scipy_rbf", "0.123456 -7", "0.123458 -7", False),
        ("scipy_rbf", "9.87654e-09", "9.87659e-09", False),
        ("scipy_rbf", "1", "0.999999", True),
        # The format drops the zeros at the end, but they count.
        ("scipy_rbf", "0.01", "0.02", False),
        ("scipy_rbf", "nan", "nan", False),
        ("scipy_rbf", "1 2", "1", False),
        ("scipy_rbf", "", "", False),
        ("statsmodels_glm", "iterations 5", "iterations 6", False),
        ("metafor_rma", "0.123456", "0.123499", True),
        ("metafor_rma", "0.123456", "0.123756", False),
        ("scf", "gap 0.063", "gap 0.064", True),
        ("scf", "gap 0.063", "gap 0.065", False),
        ("scf", "gap 0.063", "charge 0.063", False),
    ],
)
def test_answers_must_agree_to_their_programs_digits(name, expected, found, agree):
    assert targets.agree({"output": expected}, {"output": found}, catalog.PROGRAMS[name].digits) == agree


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        ({"scipy_rbf_twice": runs(openblas=9.6)}, "scipy_rbf_twice is less than 0.97 times as fast"),
        ({"sklearn_search": runs(openblas=16)}, "sklearn_search is less than 1.7 times as fast"),
        ({"parallel_boot_fit_last": runs(openblas=16)}, "parallel_boot_fit_last is less than 1.7 times as fast"),
        ({"ape_pgls": runs(no_gpu=45)}, "ape_pgls is less than 1.4 times as fast with no GPU"),
        ({"mgcv_bam": runs(rest=7.4)}, "mgcv_bam reaches less than 75% of its ceiling"),
        (dict.fromkeys(catalog.PACKAGES, runs(openblas=16, no_gpu=10)), "the packages' geometric mean is below 1.7"),
        (dict.fromkeys(catalog.PACKAGES, runs(rest=8.4)), "the packages reach less than 85% of their ceilings"),
    ],
)
def test_each_target_is_judged(changed, problem):
    (found,) = targets.problems(whole_suite(**changed))
    assert found.startswith(problem)


def test_twenty_forecasts_must_be_close():
    def suite(wrong):
        programs = whole_suite()
        for index, name in enumerate(targets.FORECASTS):
            programs[name]["no_gpu"]["forecast"] = {"wall_seconds": 7.4 if index < wrong else 12.4}
        return programs

    assert targets.problems(suite(4)) == []
    assert targets.problems(suite(5)) == ["only 19 forecasts are within 25%"]


def test_workers_have_no_ceiling_and_a_part_of_a_group_has_no_mean():
    assert targets.problems(whole_suite(parallel_boot=runs(openblas=10, rest=0))) == []
    assert targets.problems({"mgcv_bam": runs(openblas=10, rest=8), "scf": runs(openblas=10)}) == []


def test_the_run_with_no_gpu_must_agree_and_must_not_offload():
    odd = runs()
    odd["no_gpu"] |= {"output": "1.6", "gpu_calls": 1}
    assert targets.problems({"scipy_rbf": odd}) == [
        "scipy_rbf (no_gpu) gave '1.6' where OpenBLAS gave '1.5'",
        "scipy_rbf offloaded calls although the GPU was hidden",
    ]


def test_the_real_packages_come_first_in_the_tables_and_the_chart(no_gpu, tmp_path):
    page = render(no_gpu, tmp_path, whole_suite(mgcv_bam=runs(openblas=90), letkf=runs(openblas=200, rest=0)))
    headings = ["| Package |", "| On parallel workers |", "| At twice the size |", "| Script |"]
    assert sorted(headings, key=page.index) == headings
    assert page.count("Measured on a made-up GPU") == page.count("<!-- gate:") == 3
    assert "| `ape_pgls` | 60.0 | 10.0 | 6.00× | 2.00× | 6.67× | 90 % | 1.0 | 0.0 | 0.0 | 0.0 | 9.0 |\n" in page
    assert "| `sklearn_search` | 60.0 | 10.0 | 6.00× | 2.00× |\n" in page
    assert "| `letkf` | 200.0 | 10.0 | 20.00× | 6.67× |  |  | 10.0 |" in page
    bars = [(title, len(group), group[0].name) for title, group in chart.groups_in(page).items()]
    assert bars == [("Real packages", 13, "mgcv_bam"), ("Scripts", 12, "letkf")]


def test_the_manual_has_the_published_figures_and_takes_none_from_partial_results(no_gpu, tmp_path):
    names = list(catalog.SUITE)
    halves = [dict.fromkeys(half, runs()) for half in (names[::2], names[1::2])]
    assert render(no_gpu, tmp_path, *halves) == marked_part(PAGE)


def test_a_newer_result_of_one_whole_group_replaces_only_its_table(no_gpu, tmp_path):
    page = render(no_gpu, tmp_path, dict.fromkeys(catalog.SCRIPTS, runs()))
    before, scripts = page.split("<!-- gate: scripts -->")
    assert marked_part(PAGE).startswith(before)
    assert "| `letkf` | 60.0 | 10.0 |" in scripts and "a made-up GPU" in scripts


def test_a_result_is_continued_only_under_the_same_conditions(no_gpu, tmp_path):
    file = tmp_path / "result.json"

    def run(*arguments, status=None):
        command = [sys.executable, BENCH / "programs.py", no_gpu.folder, *arguments, "--output", file]
        return no_gpu.run(*command, via=None, trace=False, status=status, SCALE=0.02)

    run("base_prcomp_twice")
    first = json.loads(file.read_text())
    assert list(first["programs"]["base_prcomp_twice"]) == ["openblas", "offblas"]
    assert first["scale"] == 0.02 and first["host"]["clients"]["r"]["base"]

    lacking = [name for name in catalog.SUITE if name != "base_prcomp_twice"]
    assert f"not measured: {' '.join(lacking)}\n" in run("--seconds=0", status=1).stderr

    assert " gave " not in run("base_prcomp").stderr
    programs = json.loads(file.read_text())["programs"]
    assert programs["base_prcomp_twice"] == first["programs"]["base_prcomp_twice"]
    assert list(programs["base_prcomp"]) == ["openblas", "offblas", "no_gpu"]
    assert programs["base_prcomp"]["openblas"]["output"] != programs["base_prcomp_twice"]["openblas"]["output"]

    of_another_build = json.dumps(first | {"build": first["build"] | {"liboffblas_sha256": "0"}})
    file.write_text(of_another_build)
    assert "has the build " in run("base_prcomp", status=1).stderr
    assert file.read_text() == of_another_build


@pytest.mark.parametrize("key", ["version", "host", "scale", "build", "settings"])
def test_only_openblass_runs_carry_over_to_another_build_and_none_to_another_host(key, tmp_path):
    file = tmp_path / "result.json"
    conditions = dict.fromkeys(["version", "host", "scale", "build", "settings"], "same")
    results.write(file, conditions | {key: "other", "programs": {"scf": runs()}})
    with pytest.raises(results.Mismatch, match=f"has the {key} other"):
        results.programs_in(file, conditions, results.SAME_FOR_OFFBLAS)
    if key in ("build", "settings"):
        assert results.programs_in(file, conditions, results.SAME_FOR_OPENBLAS) == {"scf": runs()}
    else:
        with pytest.raises(results.Mismatch):
            results.programs_in(file, conditions, results.SAME_FOR_OPENBLAS)
