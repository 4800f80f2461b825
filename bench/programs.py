"""Real programs as whole processes, with default settings, beside OpenBLAS and best-tuned NVBLAS."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import HERE, Row, Run, scratch, timed, traced

NVBLAS = Path(os.environ.get("NVBLAS", "/usr/local/cuda/lib64/libnvblas.so"))
NVBLAS_TILES = [2048, 4096, 8192]
# The normal equations of a square matrix lose half the digits.
TOLERANCE = 1e-5


class Program(NamedTuple):
    name: str
    command: list[str]
    least_speed_up: float


def in_r(script: str, *arguments: str) -> list[str]:
    return ["Rscript", str(HERE / "workloads" / script), *arguments]


R = [
    Program("R, matrix tasks", in_r("matrix_tasks.R", "1"), 1),
    Program("R, lm, glm and prcomp", in_r("analysis.R"), 5),
]
R_LARGE = [Program("R, matrix tasks at three times the size", in_r("matrix_tasks.R", "3"), 5)]
SCIKIT_LEARN = [
    Program(f"scikit-learn, {model}", [sys.executable, str(HERE / "workloads/learning.py"), model], 5)
    for model in ("pca", "ridge", "gaussian-process")
]


def agree(first: Run, second: Run) -> bool:
    pairs = zip(first.output.split(), second.output.split(), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=TOLERANCE) for a, b in pairs)


def tuned_nvblas(command: list[str]) -> Run:
    folder = scratch()

    def with_tile(tile: int) -> Run:
        config = folder / "nvblas.conf"
        lines = [f"LOGFILE {folder}/log", "CPU_BLAS_LIB libopenblas.so.0", "AUTOPIN_MEM_ENABLED", f"TILE_DIM {tile}"]
        config.write_text("".join(f"NVBLAS_{line}\n" for line in lines))
        return timed(command, LD_PRELOAD=str(NVBLAS), NVBLAS_CONFIG_FILE=str(config))

    return min(map(with_tile, NVBLAS_TILES))


def compare(program: Program) -> Row:
    ours = traced(program.command)
    runs = {"openblas": timed(program.command), "offblas": ours}
    if not agree(ours, runs["openblas"]):
        sys.exit(f"{program.name} gave other results: {[run.output for run in runs.values()]}")
    if NVBLAS.exists():
        runs["nvblas-tuned"] = tuned_nvblas(program.command)
    else:
        print(f"NVBLAS was skipped: there is no {NVBLAS}; set NVBLAS to its path", file=sys.stderr)
    routines = ours.report()["routines"]
    inside = [f"{row['routine']} {row['seconds']:.2f} {row['reasons']}" for row in routines if row["seconds"] >= 0.05]
    elsewhere = ours.seconds - sum(row["seconds"] for row in routines)
    measured = ", ".join(f"{library} {own.seconds:.2f}" for library, own in runs.items())
    measured += f" s; of offblas's: {', '.join([*inside, f'elsewhere {elsewhere:.2f}'])}"
    ratio, least = runs["openblas"].seconds / ours.seconds, program.least_speed_up
    return Row(program.name, measured, f"{ratio:.2f}× openblas", f"{least:g}×", ratio >= least)


def programs(chosen: list[Program]) -> Iterator[Row]:
    return map(compare, chosen)
