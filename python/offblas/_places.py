"""Names the place in the user's own code that a frame is running for."""

from __future__ import annotations

import linecache
import os
import sysconfig
from functools import lru_cache
from types import FrameType, FunctionType
from typing import NamedTuple

_LONGEST_SOURCE = 60


class Place(NamedTuple):
    function: str
    file: str
    line: int
    source: str
    # The library function that the line is in the middle of.
    called: str


def is_users(frame: FrameType | None) -> bool:
    return frame is not None and _is_users_file(frame.f_code.co_filename)


@lru_cache(maxsize=None)
def _is_users_file(name: str) -> bool:
    is_installed = "/site-packages/" in name or "/dist-packages/" in name
    others = sysconfig.get_path("stdlib"), os.path.dirname(__file__) + "/", "<frozen", "<offblas", "<__array"
    return not is_installed and not name.startswith(others)


def place_of(top: FrameType | None, line: int | None) -> Place:
    """In the innermost function of the user's. `line` replaces that of the `top` frame."""
    frame = top
    called = None
    while frame and not is_users(frame):
        frame, called = frame.f_back, frame
    library = _library_name(called) if called else "(an operator)"
    if not frame:
        return Place("", "", 0, "", library)
    file = frame.f_code.co_filename
    number = line if line is not None and frame is top else frame.f_lineno or 0
    source = linecache.getline(file, number).strip()[:_LONGEST_SOURCE]
    is_cell = file.startswith("<ipython") or "/ipykernel_" in file
    function = _function_name(frame).replace("<module>", "(top level)")
    return Place(function, "cell" if is_cell else os.path.basename(file), number, source, library)


def _function_name(frame: FrameType) -> str:
    return getattr(frame.f_code, "co_qualname", frame.f_code.co_name)


def _library_name(frame: FrameType) -> str:
    # A decorator's wrapper holds the function that the user meant.
    held = (frame.f_locals.get(name) for name in frame.f_code.co_freevars)
    meant = next((value for value in held if isinstance(value, FunctionType)), None)
    module = meant.__module__ if meant else frame.f_globals.get("__name__", "")
    public = dict.fromkeys(part for part in module.split(".") if not part.startswith("_"))
    return ".".join([*public, meant.__qualname__ if meant else _function_name(frame)])
