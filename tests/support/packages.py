"""Runs the tools that build and install packages."""

import os
import re
import signal
import subprocess
import sys

import pytest

from support.harness import TESTS, need

REPOSITORY = TESTS.parent
SIZE_NOTES = [
    r"checking CRAN incoming feasibility \.\.\. NOTE\nMaintainer: .*\n\nSize of tarball: \d+ bytes",
    r"checking installed package size \.\.\. NOTE(\n.*Mb.*)+",
]
PROGRAMS = TESTS / "install/programs"


def output_of(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
    return result.stdout


def from_conda(prefix, *packages):
    """Installs builds that run on glibc 2.28."""
    options = ["--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
    # A test may change the files, which must then not be links into micromamba's cache.
    options += ["--always-copy"]
    output_of(need("micromamba"), "create", *options, *packages, env=os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"})
    return prefix


class Overlay:
    """This machine's files under a layer in memory that takes every change, in a mount namespace of its own.

    Only the `shared` folders can be changed for real.
    """

    MOUNT = """
        mount -t tmpfs tmpfs "$PWD"; cd "$PWD"; mkdir upper work root
        mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root
        mount -t proc proc root/proc
        mkdir -p "root$1"; mount --bind -o ro "$1" "root$1"; shift
        for folder; do mkdir -p "root$folder"; mount --bind "$folder" "root$folder"; done
        echo mounted; read -r _
    """

    def __init__(self, folder, shared):
        command = [need("unshare"), "--mount", "sh", "-ec", self.MOUNT, "sh", REPOSITORY, *shared]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.holder = subprocess.Popen(command, cwd=folder, text=True, **pipes)
        if self.holder.stdout.readline() != "mounted\n":
            pytest.skip(f"cannot mount a throwaway copy of this system: {self.holder.communicate()[1]}")
        self.enter = ["nsenter", "--mount", f"--target={self.holder.pid}", "chroot", folder / "root"]

    def run(self, *command):
        return output_of(*self.enter, *command)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.holder.communicate()


def assert_runs_programs(build, command, library):
    """An installed `offblas run` preloads `library`, and is otherwise invisible to the program."""

    def run(*arguments, **options):
        return build.run(*command, "run", "--", *arguments, via=None, **options)

    own, ours = run("printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6").stdout.split(":")
    assert own == "libm.so.6" and ours.endswith("liboffblas.so\n")
    assert str(library) in run("cat", "/proc/self/maps").stdout
    run("sh", "-c", "exit 42", status=42)
    for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):
        run("sh", "-c", f"ulimit -c 0; kill -{number:d} $$", status=-number)
    assert run("printenv", "LC_CTYPE", LC_CTYPE="C", LC_ALL="").stdout == "C\n"
    assert_right(build, run(sys.executable, TESTS / "clients/products.py"), "dgemm", "zsyrk")


def assert_right(build, result, *routines):
    """The client checked its answers, and its calls went through offblas."""
    assert (result.stdout, result.stderr) == ("right\n", "")
    build.assert_routed(result, routines)


def remarks_of_cran_check(build, tarball, **variables):
    """The steps of `R CMD check --as-cran` that have a remark, but for those that need the internet or LaTeX.

    The notes that the package is over 5 MB are left out, since the library and the command alone are larger.
    """
    folder = build.scratch.mktemp("check")
    # An empty repository, or the check asks CRAN about cycles of dependencies.
    (folder / "src/contrib").mkdir(parents=True)
    (folder / "src/contrib/PACKAGES").touch()
    (folder / "profile").write_text(f'options(repos = c(CRAN = "{folder.as_uri()}"))\n')
    variables |= {"_R_CHECK_CRAN_INCOMING_REMOTE_": "false", "_R_CHECK_SYSTEM_CLOCK_": "false"}
    # The check times the examples, and on a busy machine OpenBLAS's threads wait long for one another.
    variables["OPENBLAS_NUM_THREADS"] = 1
    words = "R", "CMD", "check", "--as-cran", "--no-manual", tarball
    result = build.run(*words, via=None, trace=False, timeout=1800, R_PROFILE_USER=folder / "profile", **variables)
    assert "unable to access" not in result.stdout + result.stderr
    steps = result.stdout.partition("* DONE")[0].split("\n* ")
    remarks = [step for step in steps if re.search(r" (NOTE|WARNING|ERROR)$", step, re.MULTILINE)]
    return [remark for remark in remarks if not any(re.fullmatch(note, remark) for note in SIZE_NOTES)]


def table(text, *headings):
    """These columns of a profile's table, with the rows sorted."""
    first, *lines = text.partition("\n\n")[0].splitlines()
    starts = {found[0]: found.start() for found in re.finditer(r"\S+", first)}
    ends = dict(zip(starts, [*list(starts.values())[1:], None], strict=True))
    return sorted(tuple(line[starts[name] : ends[name]].strip() for name in headings) for line in lines)
