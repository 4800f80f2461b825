"""Looks for a call that offblas makes slower, without a profile and with one.

SWEEP_LOG names a file that gets every time, as a line of JSON for each point.
"""

import importlib.util
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import BUILD, COMMAND, Row, output
from turns import Timer, Times, turns

MOST = 1.10
SLACK_MILLISECONDS = 25e-6
ORDERS = [1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096]
SQUARE = """dgemm sgemm zgemm dsymm zhemm dsyrk zherk dsyr2k zher2k dtrmm dtrsm dgetrf zgetrf dgetrs dgetri dgecon
dpotrf dpotrs dposv dpotri dtrtrs dtrtri dgeqrf dorgqr dormqr dsyev dsyevd dsyevr dsygvd dgesdd dgesvd dgeev"""
# {0} is the order, and {1} twice that.
OTHERS = """dsyevd:{0}:values dgesdd:{0}:values dgeev:{0}:values dgeqp3:{1}x{0} dgels:{1}x{0}x1 dgelsd:{1}x{0}x1
dgemm:{0}x{0}x16 dgemm:4096x{0}x64 dgemm:32x{0}x4096 dsyrk:{0}x8192 dtrsm:{0}x16 dgetrf:8192x{0} dgeqrf:8192x{0}
dgesdd:8192x{0} dgesv:{0}x1 dgetrs:{0}x1 dpotrs:{0}x1 dormqr:{0}x1x{0}"""
LADDERS = [f"{routine}:{{0}}" for routine in SQUARE.split()] + OTHERS.split()

PLAIN, UNTUNED, CALIBRATED, FORCED = "openblas", "no profile", "calibrated", "forced"
OURS = [UNTUNED, CALIBRATED]
# The most rounds of a point, and the seconds after which no more begin: at first, and in each repeat.
FIRST, REPEAT, REPEATS = (5, 0.03), (8, 0.06), 16
# The GPU is not tried on a call that takes the CPU less than this.
HOPELESS_MILLISECONDS = 0.03
# A ladder is settled once a call is offloaded that takes the CPU this long, and twice the GPU's time.
SETTLED_MILLISECONDS = 20


class Point(NamedTuple):
    case: str
    times: dict[str, Times]

    def median(self, name: str) -> float:
        return statistics.median(self.times[name].milliseconds)

    def ratio(self, name: str, rival: str, slack: float = 0) -> float:
        pairs = zip(self.times[name].milliseconds, self.times[rival].milliseconds, strict=False)
        return statistics.median((own - slack) / other for own, other in pairs)

    def is_slower(self, name: str) -> bool:
        return self.ratio(name, PLAIN, SLACK_MILLISECONDS) > MOST

    def is_offloaded(self) -> bool:
        return all(self.times[name].offloaded for name in OURS)

    def over_the_better_side(self) -> float:
        return max(self.ratio(CALIBRATED, side) for side in (PLAIN, FORCED) if side in self.times)


def near(cases: list[str], timer: Timer) -> list[Point]:
    """A ladder's points until it is settled."""
    points: list[Point] = []
    for case in cases:
        is_open = bool(points) and points[-1].median(PLAIN) > HOPELESS_MILLISECONDS / 3
        points.append(last := Point(case, timer(case, [PLAIN, *OURS, *[FORCED] * is_open], *FIRST)))
        if last.is_offloaded() and last.median(PLAIN) > max(SETTLED_MILLISECONDS, 2 * last.median(CALIBRATED)):
            break
    return points


def far(cases: list[str], bound: float, timer: Timer) -> Iterator[Point]:
    """The rest, where OpenBLAS can take minutes. It climbs only until it has taken longer than offblas does at the
    point, and that time stands for its own there."""
    untimed = list(cases)
    for case in cases:
        ours = timer(case, OURS, 0, 0)
        while case in untimed and bound < max(times.milliseconds[0] for times in ours.values()):
            bound = timer(untimed.pop(0), [PLAIN], 0, 0)[PLAIN].milliseconds[0]
        yield Point(case, ours | {PLAIN: Times([bound], False)})


def repeated(point: Point, timer: Timer) -> Point:
    """With more rounds, if it seems slower. All of its rounds count."""
    if not any(map(point.is_slower, OURS)):
        return point
    more = timer(point.case, [PLAIN, *OURS], *REPEAT)
    joined = {
        name: Times(point.times[name].milliseconds + own.milliseconds, own.offloaded) for name, own in more.items()
    }
    return Point(point.case, point.times | joined)


class Manner(NamedTuple):
    threads: int
    back_to_back: bool = False
    # The OpenBLAS of SciPy's wheel, in place of the system's.
    wheel: Path | None = None

    def __str__(self) -> str:
        return (
            f"{self.threads} threads" + ", back to back" * self.back_to_back + ", SciPy's OpenBLAS" * bool(self.wheel)
        )

    def entrants(self, folder: Path) -> dict[str, dict[str, str]]:
        ours, prefix = str(BUILD / "liboffblas.so"), {"prefix": "scipy_" if self.wheel else ""}
        calibrated = {"library": str(shutil.copy(ours, folder)), "profile": str(folder / "profile.toml")} | prefix
        return {
            PLAIN: {"library": str(self.wheel or "libopenblas.so.0")} | prefix,
            UNTUNED: {"library": ours, "profile": "off"} | prefix,
            CALIBRATED: calibrated,
            FORCED: calibrated | {"mode": "gpu"},
        }

    def points(self, folder: Path, to_the_end: bool) -> tuple[list[Point], list[Point]]:
        """Those that both sides ran, as they were first timed; and all, with their repeats."""
        variables = {"OPENBLAS_NUM_THREADS": str(self.threads), "OFFBLAS_GPU_START": "eager"}
        if self.back_to_back:
            # OpenBLAS's threads then stop spinning between two turns, though not between two calls.
            variables["OPENBLAS_THREAD_TIMEOUT"] = "22"
        close: list[Point] = []
        rest: list[Point] = []
        with turns(self.entrants(folder), self.back_to_back, **variables) as timer:
            for ladder in LADDERS:
                cases = [ladder.format(n, 2 * n) for n in ORDERS]
                close += (found := near(cases, timer))
                rest += far(cases[len(found) :], found[-1].median(PLAIN), timer) if to_the_end else []
            points = close + rest
            for _ in range(REPEATS):
                points = [repeated(point, timer) for point in points]
        return close, points

    def rows(self, folder: Path, to_the_end: bool) -> Iterator[Row]:
        close, points = self.points(folder, to_the_end)
        with open(os.environ.get("SWEEP_LOG", os.devnull), "a") as log:
            log.writelines(json.dumps([str(self), *point]) + "\n" for point in points)
        for name in OURS:
            slower = ", ".join(f"{own.case} {own.ratio(name, PLAIN):.2f}×" for own in points if own.is_slower(name))
            measured = f"{len(points)} points, {sum(point.times[name].offloaded for point in points)} offloaded"
            yield Row(f"{self}, {name}", measured, slower or "none slower", f"{MOST}× + 25 ns", not slower)
        mean, measured = statistics.geometric_mean(map(Point.over_the_better_side, close)), f"{len(close)} points"
        yield Row(f"{self}, geometric mean", measured, f"{mean:.3f}× the better side", "1.05×", mean <= 1.05)


def wheels_openblas() -> Path | None:
    scipy = importlib.util.find_spec("scipy")
    return (
        next(Path(scipy.origin).parents[1].glob("scipy.libs/libscipy_openblas*"), None)
        if scipy and scipy.origin
        else None
    )


def sweep() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, cores, start = Path(name), len(os.sched_getaffinity(0)), time.perf_counter()
        # It times the wheel of the first Python on the PATH.
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        output([COMMAND, "calibrate", "--output", str(folder / "profile.toml")], PATH=path)
        seconds = time.perf_counter() - start
        yield Row("offblas calibrate", "", f"{seconds:.0f} s", "60 s", seconds < 60)
        for threads in sorted({2, cores}):
            yield from Manner(threads).rows(folder, to_the_end=True)
            yield from Manner(threads, back_to_back=True).rows(folder, to_the_end=False)
        if wheel := wheels_openblas():
            yield from Manner(cores, wheel=wheel).rows(folder, to_the_end=False)
        else:
            print("SciPy's OpenBLAS was skipped: its wheel is not installed", file=sys.stderr)
