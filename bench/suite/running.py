"""Runs a program as a whole process on each side."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from support.common import COMMAND, scratch

from suite.catalog import Program
from suite.figures import PARTS, Run, Runs
from suite.targets import agree

# For each side on which offblas runs.
VARIABLES = {"offblas": {}, "no_gpu": {"CUDA_VISIBLE_DEVICES": ""}}


class Reporting(NamedTuple):
    # The profile for which the run with no GPU forecasts.
    card: str | None
    # How the paths of the saved traces begin.
    traces: Path | None


def common_scale() -> float:
    return float(os.environ.get("SCALE", "1"))


def warm_up(program: Program) -> None:
    """Loads the program's packages, so that the first side does not pay for reading and compiling them."""
    source = program.script.read_text()
    if program.script.suffix == ".R":
        lines = re.findall(r"library\(\w+\)", source)
        command = ["Rscript", "-e"]
    else:
        lines = re.findall(r"^(?:import|from) .*", source, re.MULTILINE)
        command = [sys.executable, "-c"]
    if lines:
        subprocess.run([*command, "; ".join(lines)], capture_output=True, check=False)


def measure(program: Program, prefix: list[str], variables: dict[str, str]) -> Run:
    client = "Rscript" if program.script.suffix == ".R" else sys.executable
    command = [*prefix, client, str(program.script), *program.arguments]
    environment = os.environ | program.variables | variables | {"SCALE": str(program.scale * common_scale())}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return {"seconds": round(time.perf_counter() - start, 3), "output": output, "peak_mib": usage.ru_maxrss >> 10}


def on_openblas(program: Program) -> Run:
    return measure(program, [], {})


def on_offblas(program: Program, side: str, reporting: Reporting) -> Run:
    """The report's own cost, of some microseconds for each call, counts against offblas."""
    file = scratch() / "report.json"
    options = ["--report", "--json", str(file)]
    if reporting.card and side == "no_gpu":
        options += ["--profile", reporting.card]
    if reporting.traces:
        options += ["--save", f"{reporting.traces}.{side}.log"]
    run = measure(program, [COMMAND, "run", *options, "--"], VARIABLES[side])
    report = json.loads(file.read_text())
    if "forecast" in report:
        run["forecast"] = {key: round(report["forecast"][key], 3) for key in ("wall_seconds", "plain_seconds")}
    rows = [row for row in report.get("other_routines", []) + report["routines"] if row["seconds"] >= 0.05]
    return run | {
        "gpu_calls": report["total"]["gpu_calls"],
        "parts": {part: round(report["wall"][part], 3) for part in PARTS},
        "costliest": {row["routine"]: [round(row["seconds"], 2), row.get("reasons", {})] for row in rows},
    }


def median(runs: list[Run]) -> Run:
    middle = sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]
    return middle | {"all_seconds": [run["seconds"] for run in runs]}


def compare(program: Program, count: int, earlier_on_openblas: Run | None, reporting: Reporting) -> Runs:
    """The sides take turns. A run with another answer stands for its side, so that it cannot go unnoticed."""
    warm_up(program)
    ours: dict[str, list[Run]] = {"offblas": []}
    # The larger sizes are slow on the CPU, and are there to show the GPU's gain.
    if program.scale == 1:
        ours["no_gpu"] = []
    theirs = []
    for _ in range(count):
        if not earlier_on_openblas:
            theirs.append(on_openblas(program))
        for side, runs in ours.items():
            runs.append(on_offblas(program, side, reporting))
    plain = earlier_on_openblas or median(theirs)
    medians = {"openblas": plain}
    for side, runs in ours.items():
        wrong = [run for run in runs if not agree(plain, run, program.digits)]
        medians[side] = median(wrong or runs)
    return medians
