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
    create_string_buffer,
)
from typing import Any, Iterator, Literal, NamedTuple

from ._loading import loaded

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


class _RawEstimate(Structure):
    _fields_ = (
        ("on_gpu", c_int),
        ("reason", c_char * 28),
        ("cpu_seconds", c_double),
        ("gpu_seconds", c_double),
        ("crossover", c_int64),
    )


def status() -> dict[str, str]:
    """The library's version, role, mode, gpu, profile, config, enabled and layers. Asking does not start the GPU."""
    text, length = _fetch("offblas_status", c_char)
    lines = bytes(text)[:length].decode(errors="replace").splitlines()
    return {key: value for key, _, value in (line.partition(": ") for line in lines)}


def counters() -> dict[str, Counter]:
    """The calls so far, by routine. Those too small for any GPU count only while tracing or in mode "gpu"."""
    rows, count = _fetch("offblas_counters", _RawCounter)
    return {row.routine.decode(): Counter(*(getattr(row, name) for name in Counter._fields)) for row in rows[:count]}


def reset_counters() -> None:
    """Sets every counter to zero."""
    loaded().offblas_reset_counters()


def explain(routine: str, *dimensions: int, **options: str) -> Estimate:
    """Where a call would run, given its dimensions in the routine's own order, or one that stands for all.

    The options are the routine's own, such as `jobz="N"`.
    """
    words = " ".join([routine, *(f"{name}={letter}" for name, letter in options.items())])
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
