"""Runs programs through a build, and reads their traces."""

import functools
import importlib.util
import json
import os
import re
import resource
import shutil
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

TESTS = Path(__file__).resolve().parents[1]
SYSTEM_LIBRARIES = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
NETLIB = Path(os.environ.get("NETLIB", SYSTEM_LIBRARIES))
NEVER_RUN = ("invalid-argument", "workspace-query")
# OpenBLAS's threads spin as they wait for one another, so a decomposition can take twenty times as long while other tests
# hold the cores. offblas's own threads, whose number would follow OpenBLAS's, still share the work.
UNCROWDED = {"OPENBLAS_NUM_THREADS": "1", "OFFBLAS_COPY_THREADS": "15"}


class Line(NamedTuple):
    routine: str
    route: str
    reason: str


OFFLOADED = Line("dgemm", "gpu", "mode-gpu")


def parse_trace(text):
    return [Line(*found) for found in re.findall(r"^offblas: (\w+)\[(\w+)\] .*reason=(\S+) ", text, re.MULTILINE)]


def lapack_names(letter, families):
    """The routines of these real families in a precision: `z` and `syev` give `zheev`."""
    if letter in "cz":
        families = re.sub(r"\bor", "un", re.sub(r"\bsy(?=ev|gv|trd)", "he", families))
    return [letter + family for family in families.split()]


def sampled(values, quick):
    """A test's parameters, of which CI runs only the `quick` ones."""
    return [pytest.param(value, marks=[] if value in quick else pytest.mark.exhaustive) for value in values]


def missing(what):
    """Ends a test that lacks a tool. CI installs every tool, so there a skip would hide a lost check."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")


def need(program):
    return shutil.which(program) or missing(program)


def need_module(name):
    return importlib.util.find_spec(name) or missing(name)


def python_with_numpy(python):
    script = "import importlib.util; exit(not importlib.util.find_spec('numpy'))"
    if subprocess.run([need(python), "-c", script], check=False).returncode:
        missing(f"NumPy for {python}")
    return python


def installed(path):
    path = SYSTEM_LIBRARIES / path
    return path if path.exists() else missing(path)


def outdated_openblas():
    """The variables under which OpenBLAS does what it does on a processor that it does not know."""
    if " fma " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs an x86-64 processor with FMA")
    return {"OPENBLAS_CORETYPE": "Prescott"}


def lift_stack_limit():
    _, hard = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))


class Build:
    """The three built files, the variables they run under, and the route that calls should take."""

    def __init__(self, folder, scratch, route, is_emulated=False, **variables):
        self.folder = folder.resolve()
        self.command = self.folder / "offblas"
        self.preload = self.folder / "liboffblas.so"
        self.system = self.folder / "liboffblas_system.so"
        self.scratch, self.route, self.is_emulated = scratch, route, is_emulated
        self.variables = {"OFFBLAS_CONFIG_FILE": str(TESTS / "empty.conf"), "OFFBLAS_PROFILE": "off"}
        # Tests run side by side, and must not change one another's routes.
        self.variables |= {"OFFBLAS_GPU_SHARING": "off", **variables}
        self.alternatives = scratch.mktemp("alternatives")
        for name in ("libblas.so.3", "liblapack.so.3"):
            (self.alternatives / name).symlink_to(self.system)

    @functools.cached_property
    def routines(self):
        """The entries of `offblas routines --json`."""
        return json.loads(self.run(self.command, "routines", "--json", via=None, trace=False).stdout)

    @property
    def level3(self):
        return [routine["name"] for routine in self.routines if routine["kind"] == "blas"]

    def run(
        self,
        *command,
        via="preload",
        trace=True,
        status=0,
        cwd=None,
        stdin=subprocess.DEVNULL,
        timeout=600,
        **variables,
    ):
        """`via` is preload, system, both or None. The result has the trace as a Counter of lines."""
        cwd = cwd or self.scratch.mktemp("run")
        log = cwd / "trace.log"
        env = {name: value for name, value in os.environ.items() if not name.startswith(("OFFBLAS_", "NVBLAS_"))}
        env |= self.variables
        if trace:
            env |= {"OFFBLAS_TRACE_LOG_ENABLED": "1", "OFFBLAS_LOGFILE": str(log)}
        if via in ("system", "both"):
            # R puts the system's folder ahead of LD_LIBRARY_PATH.
            env["R_LD_LIBRARY_PATH"] = f"{self.alternatives}:{env.get('RHOME', '/usr/lib/R')}/lib"
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(self.alternatives), env.get("LD_LIBRARY_PATH")]))
        if via in ("preload", "both"):
            command = (self.command, "run", "--", *command)
        env |= {name: str(value) for name, value in variables.items()}
        options = {"capture_output": True, "text": True, "timeout": timeout, "preexec_fn": lift_stack_limit}
        result = subprocess.run(list(map(str, command)), env=env, cwd=cwd, stdin=stdin, check=False, **options)
        assert status in (None, result.returncode), (
            f"status {result.returncode}\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
        )
        result.cwd = cwd
        result.trace = Counter(parse_trace(log.read_text() if log.exists() else ""))
        log.unlink(missing_ok=True)
        return result

    def assert_routed(self, result, routines):
        """Each routine was called, and every valid call of it took this build's route."""
        for routine in routines:
            lines = [line for line in result.trace if line.routine == routine and line.reason not in NEVER_RUN]
            assert {line.route for line in lines} == {self.route}, (routine, result.trace)
