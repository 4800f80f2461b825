"""What follows from a program's runs."""

import statistics
from collections.abc import Callable, Iterable
from typing import Any

# A process's seconds, output and peak memory. One on offblas also has figures from its report.
Run = dict[str, Any]
# A program's run on each side: `openblas`, `offblas`, and for most `no_gpu`, which is offblas with the GPU hidden.
Runs = dict[str, Run]

PARTS = {
    "offloaded_seconds": "Offloaded",
    "cpu_seconds": "Kept on the CPU",
    "other_routines_seconds": "Never offloaded",
    "start_and_exit_seconds": "Start and exit",
    "rest_seconds": "The rest",
}


def gain(runs: Runs) -> float:
    return float(runs["openblas"]["seconds"] / runs["offblas"]["seconds"])


def gain_without_gpu(runs: Runs) -> float:
    return float(runs["openblas"]["seconds"] / runs["no_gpu"]["seconds"])


def forecast_error(runs: Runs) -> float | None:
    """How far the run with no GPU has misjudged the time with one, as a share of that."""
    forecast = runs.get("no_gpu", {}).get("forecast")
    return forecast["wall_seconds"] / runs["offblas"]["seconds"] - 1 if forecast else None


def share(runs: Runs) -> float:
    """The share of its ceiling that offblas reaches, which is the share of its time outside linear algebra."""
    return float(runs["offblas"]["parts"]["rest_seconds"] / runs["offblas"]["seconds"])


def ceiling(runs: Runs) -> float:
    """The speed-up if linear algebra took no time."""
    return gain(runs) / share(runs)


def mean(figure: Callable[[Runs], float], programs: Iterable[Runs]) -> float:
    values = [figure(runs) for runs in programs]
    return statistics.geometric_mean(values) if all(values) else 0
