"""bench/gate.py, bench/programs.py and bench/render.py, rehearsed on the emulated device."""

import json
import shutil
import sys

from support.harness import TESTS

BENCH = TESTS.parent / "bench"


def run_gate(build, folder, *options, status):
    file = folder / "result.json"
    command = [sys.executable, BENCH / "gate.py", build.folder, "--emulated", "--output", file, *options]
    build.run(*command, via=None, trace=False, status=status)
    return file, json.loads(file.read_text())


def test_the_gate_runs_every_stage_and_its_result_fills_every_table(emulated, tmp_path):
    # One file can be loaded only once in a process.
    shutil.copy(emulated.preload, tmp_path)
    file, result = run_gate(emulated, tmp_path, f"--baseline=unchecked={tmp_path}", status=0)
    assert result["passed"] and list(result["builds"]) == ["offblas", "unchecked"]
    assert list(result["parts"]) == ["residuals", "guest", "memory", "overhead", "baselines", "products", "lapack"]
    assert result["parts"]["guest"]["counts"] == {"passed": 1, "failed": 0, "skipped": 0}

    page = tmp_path / "benchmarks.md"
    shutil.copy(TESTS.parent / "docs/benchmarks.md", page)
    assert emulated.run(sys.executable, BENCH / "render.py", file, "--page", page, via=None).stderr.count("\n") == 3
    text = page.read_text()
    assert text.count("Measured on the emulated device") == text.count("<!-- gate:") - 3 == 5
    assert "| dgesdd 64 |" in text


def test_a_program_is_compared_and_its_time_is_split(emulated, tmp_path):
    file = tmp_path / "result.json"
    command = [sys.executable, BENCH / "programs.py", emulated.folder, "glm_logit", "--runs", 2, "--output", file]
    # At this size the program misses its target.
    result = emulated.run(*command, via=None, trace=False, status=None, SCALE=0.1)
    runs = json.loads(file.read_text())["programs"]["glm_logit"]
    assert "| `glm_logit` |" in result.stdout and " gave " not in result.stderr
    assert runs["offblas"]["output"].startswith("iter") and runs["offblas"]["parts"]["offloaded_seconds"] > 0
    assert all(len(runs[side]["all_seconds"]) == 2 for side in ("openblas", "offblas"))


def test_a_stage_that_fails_is_recorded_and_fails_the_gate(emulated, tmp_path, monkeypatch):
    monkeypatch.setenv("EMULATED_SOLVER", "0")
    _, result = run_gate(emulated, tmp_path, "--only", "lapack", status=1)
    assert not result["passed"] and "dgesdd:64, offblas: not offloaded" in result["parts"]["lapack"]["problems"]


def test_a_gate_with_no_time_left_names_what_it_did_not_run(emulated, tmp_path):
    _, result = run_gate(emulated, tmp_path, "--seconds=0", "--only", "tests", "lapack", status=1)
    assert (result["passed"], result["not_run"]) == (False, ["tests", "lapack"])
