"""Real programs as whole processes, without a profile and with one, beside OpenBLAS and best-tuned NVBLAS."""

import math
import os
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from calibration import profiles
from common import HERE, RUN, WARM, Row, Run, scratch, timed, traced

NVBLAS = Path(os.environ.get("NVBLAS", "/usr/local/cuda/lib64/libnvblas.so"))
NVBLAS_TILES = (2048, 4096, 8192)
# The normal equations of a square matrix lose half the digits.
TOLERANCE = 1e-5
# The targets are for default settings, so this is only shown.
EAGER = "GPU_START eager"


class Program(NamedTuple):
    name: str
    command: list[str]
    least_speed_up: float
    nvblas_tiles: tuple[int, ...] = NVBLAS_TILES
    # For a program so near OpenBLAS's time that the trace or one run's noise would decide.
    untraced_rounds: int = 0


def in_r(script: str, *arguments: str) -> list[str]:
    return ["Rscript", str(HERE / "workloads" / script), *arguments]


def learning(model: str, untraced_rounds: int = 0) -> Program:
    """The wheels' BLAS has other names, so no call reaches NVBLAS and there is nothing to tune."""
    command = [sys.executable, str(HERE / "workloads/learning.py"), model]
    return Program(f"scikit-learn, {model}", command, 5, NVBLAS_TILES[:1], untraced_rounds)


R = [
    Program("R, matrix tasks", in_r("matrix_tasks.R", "1"), 1, untraced_rounds=5),
    Program("R, lm, glm and prcomp", in_r("analysis.R"), 5),
]
R_LARGE = [Program("R, matrix tasks at three times the size", in_r("matrix_tasks.R", "3"), 5)]
SCIKIT_LEARN = [learning("pca"), learning("ridge"), learning("gaussian-process", untraced_rounds=5)]


def agree(first: Run, second: Run) -> bool:
    pairs = zip(first.output.split(), second.output.split(), strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=TOLERANCE) for a, b in pairs)


def tuned_nvblas(program: Program) -> Run:
    folder = scratch()

    def with_tile(tile: int) -> Run:
        config = folder / "nvblas.conf"
        lines = [f"LOGFILE {folder}/log", "CPU_BLAS_LIB libopenblas.so.0", "AUTOPIN_MEM_ENABLED", f"TILE_DIM {tile}"]
        config.write_text("".join(f"NVBLAS_{line}\n" for line in lines))
        return timed(program.command, LD_PRELOAD=str(NVBLAS), NVBLAS_CONFIG_FILE=str(config))

    return min(map(with_tile, program.nvblas_tiles))


def where_the_time_went(run: Run) -> str:
    routines = run.report()["routines"]
    inside = [f"{row['routine']} {row['seconds']:.2f} {row['reasons']}" for row in routines if row["seconds"] >= 0.05]
    elsewhere = run.seconds - sum(row["seconds"] for row in routines)
    return ", ".join([*inside, f"elsewhere {elsewhere:.2f}"])


def in_turns(program: Program) -> dict[str, list[float]]:
    """Each round's seconds on OpenBLAS, and under each profile."""
    found: dict[str, list[float]] = {}
    for _ in range(program.untraced_rounds):
        found.setdefault("openblas", []).append(timed(program.command).seconds)
        for name, profile in profiles().items():
            found.setdefault(name, []).append(timed([*RUN, *program.command], OFFBLAS_PROFILE=profile).seconds)
    return found


def spread(seconds: list[float]) -> str:
    extremes = f" ({min(seconds):.2f} to {max(seconds):.2f})" if len(seconds) > 1 else ""
    return f"{statistics.median(seconds):.2f}{extremes}"


def compare(program: Program) -> Iterator[Row]:
    # The first run also reads the client and CUDA from disk.
    traced(program.command, OFFBLAS_PROFILE="off", **WARM)
    ours = {name: traced(program.command, OFFBLAS_PROFILE=profile) for name, profile in profiles().items()}
    ours[EAGER] = traced(program.command, OFFBLAS_PROFILE="off", **WARM)
    plain = timed(program.command)
    seconds = {name: [run.seconds] for name, run in (ours | {"openblas": plain}).items()} | in_turns(program)
    rivals = f"openblas {spread(seconds['openblas'])}"
    if NVBLAS.exists():
        rivals += f", nvblas-tuned {tuned_nvblas(program).seconds:.2f}"
    else:
        print(f"NVBLAS was skipped: there is no {NVBLAS}; set NVBLAS to its path", file=sys.stderr)
    for name, run in ours.items():
        if not agree(run, plain):
            sys.exit(f"{program.name}, {name}, gave {run.output!r} where OpenBLAS gave {plain.output!r}")
        measured = f"{rivals}, offblas {spread(seconds[name])} s; in the trace: {where_the_time_went(run)}"
        ratio = statistics.median(seconds["openblas"]) / statistics.median(seconds[name])
        least = 0 if name == EAGER else program.least_speed_up
        target = f"{least:g}×" if least else "none"
        yield Row(f"{program.name}, {name}", measured, f"{ratio:.2f}× openblas", target, ratio >= least)


def programs(chosen: list[Program]) -> Iterator[Row]:
    for program in chosen:
        yield from compare(program)
