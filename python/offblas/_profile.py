"""Says where the linear algebra of a block of code ran, and why, by the lines that asked for it."""

from __future__ import annotations

import sys
from collections import Counter
from ctypes import c_uint64
from types import FrameType
from typing import Any, Callable, Hashable, NamedTuple

from ._control import Cause, status, timed_calls, times
from ._loading import share_times
from ._places import Place, is_users, place_of
from ._workers import left_behind

# Below this, the status has no advice.
_LEAST_LOST_SECONDS = 0.1


class Row(NamedTuple):
    """The calls of one routine that one of your lines has led to, and that ran where they did for one reason."""

    function: str
    file: str
    line: int
    source: str
    called: str
    routine: str
    reason: str
    in_workers: bool
    calls: int
    cpu_seconds: float
    gpu_seconds: float
    lost_seconds: float


class Profile:
    """A context manager. Print it after its block, or print `by_routine()`, or read its `rows`."""

    def __init__(self) -> None:
        self._totals: dict[tuple[Place, Cause], tuple[Any, ...]] = {}
        self._advice: list[str] = []

    def __enter__(self) -> Profile:  # noqa: PYI034
        share_times(needs_its_own=True)
        self._calls: c_uint64 = timed_calls()
        self._calls_seen = self._calls.value
        self._seen = times()
        self._frame: FrameType | None = sys._getframe(1)
        self._line = self._frame.f_lineno
        self._previous = sys.gettrace(), self._frame.f_trace
        self._frame.f_trace = self._on_event
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._frame
        sys.settrace(self._previous[0])
        self._frame.f_trace = self._previous[1]
        self._charge(self._frame, self._line)
        self._frame = None
        has_lost = sum(row.lost_seconds for row in self.rows) >= _LEAST_LOST_SECONDS
        causes = [*(status()["idle"].split(" | ") if has_lost else []), left_behind()]
        self._advice = [f"- {cause}" for cause in dict.fromkeys(causes) if cause not in ("no", "")]

    def _on_call(self, frame: FrameType, _event: str, _value: object) -> Any:
        """Follows the lines of your functions, and the return of the library functions that they call."""
        if not is_users(frame) and not is_users(frame.f_back):
            return None
        self._charge(frame.f_back, None)
        self._line = frame.f_lineno
        frame.f_trace_lines = is_users(frame)
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, _value: object) -> Any:
        if self._frame is None:
            return None
        self._charge(frame, self._line if event == "line" else None)
        running = frame.f_back if event == "return" else frame
        self._line = running.f_lineno if running else 0
        return self._on_event

    def _charge(self, top: FrameType | None, line: int | None) -> None:
        """Charges the calls since the last time to what was running. `line` replaces that of the `top` frame."""
        if self._calls.value == self._calls_seen:
            return
        self._calls_seen = self._calls.value
        before, self._seen = self._seen, times()
        place = place_of(top, line)
        for cause, now in self._seen.items():
            then = before.get(cause, (0, 0, 0, 0))
            if now != then:
                total = self._totals.get((place, cause), (0, 0, 0, 0))
                self._totals[place, cause] = tuple(own + new - old for own, new, old in zip(total, now, then))

    @property
    def rows(self) -> list[Row]:
        return [Row._make((*place, *cause, *total)) for (place, cause), total in self._totals.items()]

    def by_routine(self) -> str:
        return self._table(("Routine",), lambda row: (row.routine,))

    def __str__(self) -> str:
        headings = "Function", "Calls", "Line", "Source"
        return self._table(headings, lambda row: (row.function, row.called, f"{row.file}:{row.line}", row.source))

    def _table(self, headings: tuple[str, ...], cells: Callable[[Row], tuple[str, ...]]) -> str:
        groups: dict[Hashable, list[Row]] = {}
        for row in self.rows:
            groups.setdefault((cells(row), row.in_workers), []).append(row)
        ranked = sorted(groups.values(), key=lambda rows: -sum(map(_seconds, rows)))
        table = [("Seconds", "Where", "Why", *headings), *((*_summary(rows), *cells(rows[0])) for rows in ranked)]
        text = _aligned(table) if ranked else "offblas saw no call that is large enough for a GPU."
        return "\n".join([text, "", "In this session so far:", *self._advice]) if self._advice else text


def profile() -> Profile:
    """Profiles a `with` block, with the calls that other threads and workers make meanwhile."""
    return Profile()


def _seconds(row: Row) -> float:
    return row.cpu_seconds + row.gpu_seconds


def _summary(rows: list[Row]) -> tuple[str, str, str]:
    """Their time, where they ran, and the reasons for most of that time."""
    total = sum(map(_seconds, rows))
    percent = round(100 * sum(row.gpu_seconds for row in rows) / total) if total else 0
    where = {0: "CPU", 100: "GPU"}.get(percent, f"{percent}% GPU")
    by_reason: Counter[str] = Counter()
    for row in rows:
        by_reason[row.reason] += round(1e9 * _seconds(row))
    why = ", ".join(reason for reason, _ in by_reason.most_common(2))
    return f"{total:.3f}", where + " in workers" * rows[0].in_workers, why


def _aligned(table: list[tuple[str, ...]]) -> str:
    """A character that a terminal would act on is shown by its escape."""
    shown = [["".join(c if c.isprintable() else ascii(c)[1:-1] for c in cell) for cell in line] for line in table]
    widths = [max(map(len, column)) for column in zip(*shown)]
    lines = ([line[0].rjust(widths[0]), *map(str.ljust, line[1:], widths[1:])] for line in shown)
    return "\n".join("  ".join(line).rstrip() for line in lines)
