"""The C control API of offblas.h."""

from __future__ import annotations

import math
import operator
from contextlib import contextmanager
from ctypes import (
    Array,
    Structure,
    byref,
    c_char,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
    create_string_buffer,
)
from os import PathLike
from typing import Any, Iterator, Literal, NamedTuple

from ._loading import loaded
from ._workers import left_behind

# In the order of the header's enum.
_MODES = ("auto", "cpu", "gpu")


class Counter(NamedTuple):
    """What one routine has done."""

    cpu_calls: int
    gpu_calls: int
    bytes_moved: int
    cpu_seconds: float
    gpu_seconds: float
    seconds_saved: float


class Estimate(NamedTuple):
    """Where a call would run. `gpu_seconds` is None with no GPU, and `crossover` if the GPU never wins."""

    route: Literal["cpu", "gpu"]
    reason: str
    cpu_seconds: float
    gpu_seconds: float | None
    crossover: int | None


class _RawCounter(Structure):
    _fields_ = (
        ("routine", c_char * 16),
        ("cpu_calls", c_uint64),
        ("gpu_calls", c_uint64),
        ("bytes_moved", c_uint64),
        ("cpu_seconds", c_double),
        ("gpu_seconds", c_double),
        ("seconds_saved", c_double),
    )


class Cause(NamedTuple):
    """What the times of a program's own calls are kept by."""

    routine: str
    reason: str
    in_workers: bool


class _RawTime(Structure):
    _fields_ = (
        ("routine", c_char * 16),
        ("reason", c_char * 24),
        ("in_workers", c_uint64),
        ("calls", c_uint64),
        ("cpu_seconds", c_double),
        ("gpu_seconds", c_double),
        ("lost_seconds", c_double),
    )


class _RawEstimate(Structure):
    _fields_ = (
        ("on_gpu", c_int),
        ("reason", c_char * 28),
        ("cpu_seconds", c_double),
        ("gpu_seconds", c_double),
        ("crossover", c_int64),
    )


def status() -> dict[str, str]:
    """The library's version, role, mode, gpu, profile, config, enabled, idle and layers.

    `idle` says what has kept calls from the GPU, with the remedies, divided by " | ". Asking does not start the GPU.
    """
    text, length = _fetch("offblas_status", c_char)
    lines = bytes(text)[:length].decode(errors="replace").splitlines()
    found = {key: value for key, _, value in (line.partition(": ") for line in lines)}
    causes = [cause for cause in (found["idle"], left_behind(only_without_offblas=True)) if cause not in ("no", "")]
    return {**found, "idle": " | ".join(causes) or "no"}


def times() -> dict[Cause, tuple[int, float, float, float]]:
    """The calls so far, and their seconds on the CPU, on the GPU, and lost."""
    rows, count = _fetch("offblas_times", _RawTime)
    found = {}
    for row in rows[:count]:
        cause = Cause(row.routine.decode(), row.reason.decode(), bool(row.in_workers))
        found[cause] = row.calls, row.cpu_seconds, row.gpu_seconds, row.lost_seconds
    return found


def timed_calls() -> c_uint64:
    """It changes whenever those do."""
    function = loaded()["offblas_timed_calls"]
    function.restype = c_void_p
    address = function()
    return c_uint64.from_address(address) if address else c_uint64()


def counters() -> dict[str, Counter]:
    """The calls so far, by routine. Those too small for any GPU count only while tracing or in mode "gpu"."""
    rows, count = _fetch("offblas_counters", _RawCounter)
    return {row.routine.decode(): Counter(*(getattr(row, name) for name in Counter._fields)) for row in rows[:count]}


def reset_counters() -> None:
    """Sets every counter to zero."""
    loaded().offblas_reset_counters()


def explain(
    routine: str, *dimensions: int, profile: str | int | PathLike[str] | None = None, **options: str
) -> Estimate:
    """Where a call would run, given its dimensions in the routine's own order, or one that stands for all.

    The options are the routine's own, such as `jobz="N"`. With a `profile`, such as "RTX 4090", it answers for that card.
    """
    words = " ".join([routine, *(f"{name}={letter}" for name, letter in options.items())])
    if profile is not None:
        words += f" profile={profile}"
    sizes = (c_int64 * len(dimensions))(*map(operator.index, dimensions))
    if tuple(sizes) != dimensions:
        raise ValueError(f"the dimensions {dimensions} do not fit in 64 bits")
    raw, error = _RawEstimate(), create_string_buffer(1024)
    if loaded().offblas_explain(words.encode(), sizes, c_size_t(len(sizes)), byref(raw), error, c_size_t(len(error))):
        raise ValueError(error.value.decode(errors="replace"))
    gpu_seconds = None if math.isnan(raw.gpu_seconds) else raw.gpu_seconds
    route: Literal["cpu", "gpu"] = "gpu" if raw.on_gpu else "cpu"
    return Estimate(route, raw.reason.decode(), raw.cpu_seconds, gpu_seconds, raw.crossover or None)


@contextmanager
def mode(name: Literal["auto", "cpu", "gpu"]) -> Iterator[None]:
    """Sets the mode, for every thread of the process, until the `with` block ends."""
    if name not in _MODES:
        raise ValueError(f"the mode must be 'auto', 'cpu' or 'gpu', not {name!r}")
    set_mode = loaded().offblas_set_mode
    previous = set_mode(_MODES.index(name))
    try:
        yield
    finally:
        set_mode(previous)


def _fetch(name: str, element: Any) -> tuple[Array[Any], int]:
    """Calls a function that says how much room it needs, until it has had that and one more, for a NUL."""
    function = loaded()[name]
    function.restype = c_size_t
    needed = 0
    while True:
        buffer = (element * (needed + 1))()
        needed = function(buffer, c_size_t(len(buffer)))
        if needed < len(buffer):
            return buffer, needed
