"""Times the programs of bench/workloads as whole processes: on OpenBLAS, on offblas, and on offblas with no GPU.

It checks that their answers agree, says how far each is from its ceiling, and fails if a target is missed.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path

from suite import results
from suite.catalog import PROGRAMS, SUITE
from suite.figures import Runs, gain
from suite.running import Reporting, common_scale, compare
from suite.tables import tables
from suite.targets import problems
from support import host
from support.common import BUILD, markdown

# These would tune one side or both, which are to run as they do by default.
TUNING = ["GLIBC_TUNABLES", "OPENBLAS_THREAD_TIMEOUT"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", help="the folder with the three built files")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="name",
        help=f"of {', '.join(PROGRAMS)} (default: those of the first {len(SUITE)} that the output lacks)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="write every figure to this file, as JSON, or continue it if it is of this build and this host",
    )
    parser.add_argument("--runs", type=int, default=1, help="take the median of so many runs on each side")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no program after so many seconds")
    parser.add_argument("--reuse", type=Path, metavar="FILE", help="take OpenBLAS's runs from an output of this host")
    parser.add_argument("--profile", metavar="CARD", help="judge the forecasts for this profile of the host's GPU")
    parser.add_argument("--traces", type=Path, metavar="FOLDER", help="keep each run's trace there")
    options = parser.parse_args()
    if sys.argv[1] != options.build:
        parser.error("the build folder comes first")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"there is no program {unknown[0]}; those are {', '.join(PROGRAMS)}")
    if options.output and not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    return options


def conditions() -> results.Result:
    """Describing the host also reads CUDA from disk, so that the first program does not."""
    return {
        "version": results.FORMAT_VERSION,
        "date": time.strftime("%Y-%m-%d", time.gmtime()),
        "build": host.build(BUILD),
        "host": host.machine(BUILD) | {"clients": host.clients()},
        "scale": common_scale(),
        "settings": {name: value for name, value in os.environ.items() if name.startswith("OFFBLAS_")},
    }


def main() -> int:
    options = parse_options()
    deadline = time.monotonic() + options.seconds
    for variable in TUNING:
        os.environ.pop(variable, None)
    result = conditions()
    programs: dict[str, Runs] = {}
    reused: dict[str, Runs] = {}
    try:
        if options.output and options.output.exists():
            programs = results.programs_in(options.output, result, results.SAME_FOR_OFFBLAS)
        if options.reuse:
            reused = results.programs_in(options.reuse, result, results.SAME_FOR_OPENBLAS)
    except results.Mismatch as mismatch:
        sys.exit(str(mismatch))

    not_measured = []
    for name in options.names or [name for name in SUITE if name not in programs]:
        if time.monotonic() >= deadline:
            not_measured.append(name)
            continue
        reporting = Reporting(options.profile, options.traces and options.traces / name)
        try:
            programs[name] = compare(PROGRAMS[name], options.runs, reused.get(name, {}).get("openblas"), reporting)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            not_measured.append(name)
            continue
        print(f"{name}: {gain(programs[name]):.2f}×, {programs[name]['offblas']['costliest']}", file=sys.stderr)
        if options.output:
            results.write(options.output, result | {"programs": programs})

    for table in tables(programs):
        print(*markdown(table), "", sep="\n", flush=True)
    found = problems(programs)
    if not_measured:
        found.append(f"not measured: {' '.join(not_measured)}")
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
