"""The modulefile, the Apptainer definition, and the manual's recipe for a seccomp profile."""

import errno
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from support.harness import TESTS, missing, parse_trace
from support.packages import REPOSITORY, from_conda, output_of

pytestmark = pytest.mark.slow

DEFAULT_PROFILES = {
    "podman": "/usr/share/containers/seccomp.json",
    "docker": "/usr/share/gocode/src/github.com/docker/docker/profiles/seccomp/default.json",
}


@pytest.fixture
def unpacked(dist, tmp_path):
    output_of("tar", "-xf", *dist.glob(f"*-linux-{os.uname().machine}.tar.gz"), "-C", tmp_path)
    (folder,) = tmp_path.glob("offblas-*")
    return folder.rename(tmp_path / "apps")


def test_the_module_adds_the_command_and_unloads_cleanly(unpacked, no_gpu):
    script = """. /usr/share/lmod/lmod/init/bash
        before=$PATH
        module use "$0/share/offblas/modulefiles"
        module load offblas
        offblas library
        offblas run -- Rscript -e 'cat(crossprod(matrix(1, 9, 9))[1])'
        module unload offblas
        [ "$PATH" = "$before" ]"""
    result = no_gpu.run("bash", "-ec", script, unpacked, via=None, HOME=unpacked.parent, PATH="/usr/bin:/bin")
    assert result.stdout == f"{unpacked}/lib/offblas/liboffblas.so\n9"
    no_gpu.assert_routed(result, ["dsyrk"])


@pytest.fixture
def home():
    """An ordinary user cannot reach pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def test_an_ordinary_user_builds_an_apptainer_image_that_serves_r_and_numpy(dist, minimal_debian, home):
    tools = from_conda(home / "tools", "apptainer")
    # Only root could copy the base's device files.
    output_of("cp", "--archive", minimal_debian, home / "base")
    output_of("find", home / "base/dev", "-mindepth", 1, "-delete")
    shutil.copytree(dist, home / "release")
    shutil.copytree(TESTS / "clients", home / "clients")
    output_of("chown", "--recursive", "--no-dereference", "65534:65534", home)

    def apptainer(*arguments):
        as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        variables = os.environ | {"PATH": f"{tools}/bin:/usr/bin:/bin", "HOME": str(home)}
        return output_of(*as_nobody, "apptainer", *arguments, cwd=home / "release", env=variables)

    def run(*command):
        options = ["--env=OFFBLAS_TRACE_LOG_ENABLED=1,OFFBLAS_LOGFILE=stdout", f"--bind={home}/clients:/mnt"]
        output = apptainer("exec", *options, home / "image", *command)
        return output, {line.routine for line in parse_trace(output)}

    base = ["--build-arg=BOOTSTRAP=localimage", f"--build-arg=BASE={home}/base"]
    apptainer("build", "--sandbox", *base, home / "image", "offblas.def")
    output, routines = run("python3", "/mnt/products.py")
    assert "right\n" in output and "dgemm" in routines
    output, routines = run("Rscript", "-e", "fit <- lm(c(2, 4, 7) ~ c(1, 2, 3)); offblas::offblas_counters()$routine")
    assert '"dqrls"' in output and "dqrls" in routines


@pytest.mark.parametrize("engine", DEFAULT_PROFILES)
def test_the_recipe_adds_only_our_userfaultfd_to_an_engines_default(engine, unpacked, buildah, no_gpu, tmp_path):
    """Buildah applies both profiles, since it needs no daemon."""
    if "writes can be tracked" not in no_gpu.run(no_gpu.command, "doctor", via=None, status=None).stdout:
        pytest.skip("this kernel cannot track writes")
    default = Path(DEFAULT_PROFILES[engine])
    profile = json.loads(default.read_text()) if default.exists() else missing(default)
    # Where a profile names no error, Docker gives EPERM, and buildah would give none.
    (tmp_path / "default.json").write_text(json.dumps({"defaultErrnoRet": errno.EPERM} | profile))
    (recipe,) = re.findall(r"^jq .*?json$", (REPOSITORY / "docs/containers.md").read_text(), re.MULTILINE | re.DOTALL)
    output_of("sh", "-ec", recipe, cwd=tmp_path)

    def run(file, script):
        container = buildah("from", "--pull-never", f"--security-opt=seccomp={tmp_path / file}", "debian")
        options = [f"--volume={unpacked}:/opt:ro", "--env=OFFBLAS_RESIDENCY=on"]
        return buildah("run", *options, container, "--", "sh", "-c", script)

    assert "userfaultfd is forbidden" in run("default.json", "/opt/bin/offblas doctor")
    assert "writes can be tracked" in run("offblas-seccomp.json", "/opt/bin/offblas doctor")
    assert "Seccomp:\t2" in run("offblas-seccomp.json", "cat /proc/self/status")
    # The kind that also handles the kernel's own faults stays forbidden.
    number = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
    assert run("offblas-seccomp.json", f"perl -e 'print syscall({number}, 0)'") == "-1"
