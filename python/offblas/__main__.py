"""Becomes the `offblas` command, leaving no trace of Python for `offblas run` to pass on."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import Mapping, NoReturn


def original_environment() -> Mapping[bytes, bytes]:
    """In the C locale, Python sets LC_CTYPE as it starts."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return os.environb
    return {name: value for name, _, value in (entry.partition(b"=") for entry in entries) if name}


def command(arguments: list[str]) -> list[str]:
    """What Python itself would take, a script, `-m` or `-c`, is run under offblas by this interpreter."""
    first = "".join(arguments[:1])
    if first in ("-m", "-c") or first.endswith((".py", ".pyz")) or (os.sep in first and not first.startswith("-")):
        before = getattr(sys, "orig_argv", [])[1 : -len(arguments) - 1]
        return ["run", "--", sys.executable, *(before[:-1] if before[-1:] == ["-m"] else []), *arguments]
    return arguments


def main() -> NoReturn:
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "offblas"
    os.execve(program, ["offblas", *command(sys.argv[1:])], original_environment())


if __name__ == "__main__":
    main()
