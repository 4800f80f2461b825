"""The helper that holds the driver's files while a process exits."""

import os
import subprocess
import time
from pathlib import Path

import pytest


def holders_of(pipe):
    """The other processes whose standard input is this pipe."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            found += [process] * (os.readlink(process / "fd/0") == pipe)
        except OSError:
            continue
    return found


def wait_until(condition, failure):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.01)


def helpers_at_exit(build, guest, driver_file, **variables):
    """Stops the guest in its last exit handler, and gives each helper's files and working directory."""
    command = [build.command, "run", guest, "pause-at-exit", driver_file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | build.variables | variables, **pipes) as process:
        assert process.stdout.readline() == "no child\n"
        own = [os.readlink(file) for file in Path(f"/proc/{process.pid}/fd").iterdir() if int(file.name) > 2]
        helpers = [helper for pipe in own if pipe.startswith("pipe:") for helper in holders_of(pipe)]
        # Until a helper sleeps on its pipe, the loader may have a library open.
        wait_until(
            lambda: all("State:\tS" in (it / "status").read_text() for it in helpers), "the helper does not wait"
        )
        found = [
            ({os.readlink(file) for file in (helper / "fd").iterdir()}, os.readlink(helper / "cwd"))
            for helper in helpers
        ]
        assert process.communicate(timeout=30)[0] == "" and process.returncode == 0
    wait_until(lambda: not any((helper / "cwd").exists() for helper in helpers), "the helper has outlived the program")
    return found


def test_the_helper_holds_only_the_drivers_files_and_ends_with_the_program(forced, on_gpu, guest):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 11):
        pytest.skip("needs Linux 5.11")
    driver_file = "/dev/nvidiactl" if on_gpu else "/dev/full"
    ((files, folder),) = helpers_at_exit(forced, guest, driver_file)
    others = [file for file in files if not file.startswith(("/dev/nvidia", "/dev/full"))]
    assert driver_file in files and len(others) == 1 and folder == "/"


@pytest.mark.parametrize(
    "variables", [{"OFFBLAS_GPU_EXIT": "wait"}, {"EMULATED_PROGRAM_USES_GPU": "1"}, {"OFFBLAS_MODE": "cpu"}]
)
def test_there_is_no_helper(emulated, guest, variables):
    assert helpers_at_exit(emulated, guest, "/dev/full", **variables) == []
