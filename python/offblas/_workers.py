"""Finds the workers that started before offblas was enabled."""

from __future__ import annotations

import sys
from pathlib import Path

# Their processes' numbers.
_earlier: set[int] = set()


def _running() -> set[int]:
    """The pools of joblib, concurrent.futures and Dask all start their workers through multiprocessing."""
    module = sys.modules.get("multiprocessing")
    return {child.pid for child in module.active_children()} if module else set()


def _has_offblas(process: int) -> bool:
    try:
        return b"liboffblas" in Path(f"/proc/{process}/maps").read_bytes()
    except OSError:
        return False


def note_earlier() -> None:
    """To be called before the variables for new workers are set."""
    _earlier.update(_running())


def left_behind(only_without_offblas: bool = False) -> str:
    """What there is to say of those that are still running, with the remedy."""
    workers = _earlier & _running()
    without = [worker for worker in workers if not _has_offblas(worker)]
    if without:
        problem = f"Workers that started before offblas was enabled run without it ({len(without)} of them)."
    elif workers and not only_without_offblas:
        problem = f"Workers that started before the first profile are not counted ({len(workers)} of them)."
    else:
        return ""
    remedy = "joblib.externals.loky.get_reusable_executor().shutdown()"
    return f"{problem} Start a new pool. For joblib, call {remedy} first."
