"""Becomes the `offblas` command, leaving no trace of Python for `offblas run` to pass on."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path
from typing import Mapping, NoReturn

COMMANDS = (
    "run",
    "doctor",
    "cuda",
    "calibrate",
    "explain",
    "report",
    "routines",
    "config",
    "library",
    "bench",
    "help",
)
QUESTIONS = ("-h", "--help", "-V", "--version")
# The options of `offblas run`, each with the number of its values.
RUN_OPTIONS = {"--report": 0, "--inner": 0, "--profile": 1, "--json": 1, "--save": 1, "--p2p": 1}
HELP = """\
python -m offblas [--report [--profile CARD]] [SCRIPT | -m MODULE | -c CODE | -] [ARGUMENT ...]

This runs a script, or anything else that python takes, under offblas. The options of `offblas run` come first.
A first argument that is one of the commands below runs that command.
"""


def original_environment() -> Mapping[bytes, bytes]:
    """In the C locale, Python sets LC_CTYPE as it starts."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return os.environb
    return {name: value for name, _, value in (entry.partition(b"=") for entry in entries) if name}


def for_module(arguments: list[str]) -> list[str]:
    """The command's arguments for `python -m offblas`. What Python itself takes is run by this interpreter."""
    if arguments and arguments[0] in COMMANDS + QUESTIONS:
        return arguments
    count = 0
    while count < len(arguments) and arguments[count].partition("=")[0] in RUN_OPTIONS:
        count += 1 + RUN_OPTIONS.get(arguments[count], 0)
    before = getattr(sys, "orig_argv", [])[1 : -len(arguments) - 1]
    own_options = before[:-1] if before[-1:] == ["-m"] else []
    return ["run", *arguments[:count], "--", sys.executable, *own_options, *arguments[count:]]


def become_command(arguments: list[str]) -> NoReturn:
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / "offblas"
    os.execve(program, ["offblas", *arguments], original_environment())


def main() -> NoReturn:
    become_command(sys.argv[1:])


if __name__ == "__main__":
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(HELP, flush=True)
    become_command(for_module(sys.argv[1:]))
