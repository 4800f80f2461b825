"""The modulefile, the Apptainer definition, and the manual's recipe for a seccomp profile."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support.harness import TESTS, missing, need, parse_trace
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
    result = no_gpu.run("bash", "-ec", script, unpacked, via=None, HOME=unpacked.parent)
    assert result.stdout == f"{unpacked}/lib/offblas/liboffblas.so\n9"
    no_gpu.assert_routed(result, ["dsyrk"])


def test_the_apptainer_image_serves_r_and_numpy(dist, minimal_debian, tmp_path):
    tools = from_conda(tmp_path / "tools", "apptainer")
    variables = os.environ | {"PATH": f"{tools}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)}
    image = tmp_path / "image"
    base = ["--build-arg=BOOTSTRAP=localimage", f"--build-arg=BASE={minimal_debian}"]
    output_of("apptainer", "build", "--sandbox", *base, image, "offblas.def", cwd=dist, env=variables)

    def run(*command):
        options = ["--env=OFFBLAS_TRACE_LOG_ENABLED=1,OFFBLAS_LOGFILE=stdout", f"--bind={TESTS}/clients:/mnt"]
        output = output_of("apptainer", "exec", *options, image, *command, cwd=tmp_path, env=variables)
        return output, {line.routine for line in parse_trace(output)}

    output, routines = run("python3", "/mnt/products.py")
    assert "right\n" in output and "dgemm" in routines
    output, routines = run("Rscript", "-e", "fit <- lm(c(2, 4, 7) ~ c(1, 2, 3)); offblas::offblas_counters()$routine")
    assert '"dqrls"' in output and "dqrls" in routines
    shutil.rmtree(image)


@pytest.mark.parametrize("engine", DEFAULT_PROFILES)
def test_the_recipe_adds_only_our_userfaultfd_to_an_engines_default(engine, unpacked, minimal_debian, no_gpu, tmp_path):
    """Podman runs both profiles, since it needs no daemon."""
    if "writes can be tracked" not in no_gpu.run(no_gpu.command, "doctor", via=None, status=None).stdout:
        pytest.skip("this kernel cannot track writes")
    default = Path(DEFAULT_PROFILES[engine])
    shutil.copy(default if default.exists() else missing(default), tmp_path / "default.json")
    (recipe,) = re.findall(r"^jq .*?json$", (REPOSITORY / "docs/containers.md").read_text(), re.MULTILINE | re.DOTALL)
    output_of("sh", "-ec", recipe, cwd=tmp_path)

    def run(profile, script):
        podman = [need("podman"), "--root", tmp_path / "images", "--storage-driver=vfs", "--cgroup-manager=cgroupfs"]
        options = ["--rm", "--network=none", "--cgroups=disabled", "--ulimit=host", f"--volume={unpacked}:/opt:ro"]
        options += [f"--security-opt=seccomp={tmp_path / profile}", "--env=OFFBLAS_RESIDENCY=on"]
        return output_of(*podman, "run", *options, "--rootfs", minimal_debian, "sh", "-c", script)

    assert "userfaultfd is forbidden" in run("default.json", "/opt/bin/offblas doctor")
    assert "writes can be tracked" in run("offblas-seccomp.json", "/opt/bin/offblas doctor")
    assert "Seccomp:\t2" in run("offblas-seccomp.json", "cat /proc/self/status")
    # The kind that also handles the kernel's own faults stays forbidden.
    number = {"x86_64": 323, "aarch64": 282}[os.uname().machine]
    assert run("offblas-seccomp.json", f"perl -e 'print syscall({number}, 0)'") == "-1"
