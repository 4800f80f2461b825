"""Builds each package from the release build, with the commands that users type."""

import os
import shutil
import ssl
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support.buildah import Buildah
from support.harness import TESTS, need
from support.packages import REPOSITORY, Overlay, output_of


@pytest.fixture(scope="session")
def make(on_gpu, no_gpu):
    """Runs make on the build under test, or with ARCH on a new one."""
    if on_gpu:
        pytest.skip("packages are tested where they are built")

    def run(*arguments, **variables):
        prebuilt = [] if "ARCH" in variables else ["--old-file=build", f"BUILT={no_gpu.folder}"]
        assignments = [f"{name}={value}" for name, value in variables.items()]
        # Tests on other workers would use the same folders under target/.
        return output_of(
            need("flock"), REPOSITORY / "Makefile", need("make"), "-C", REPOSITORY, *prebuilt, *arguments, *assignments
        )

    return run


@pytest.fixture(scope="session")
def package(make, tmp_path_factory):
    def build(target, **variables):
        folder = tmp_path_factory.mktemp(target)
        make(target, DIST=folder, **variables)
        (file,) = folder.iterdir()
        return file

    return build


@pytest.fixture(scope="session")
def deb(package):
    need("dpkg-deb")
    # make passes this on to dpkg-deb, which would otherwise spend seconds in xz.
    return package("deb", DPKG_DEB_COMPRESSOR_LEVEL=0)


@pytest.fixture(scope="session")
def wheel(package):
    return package("wheel")


@pytest.fixture(scope="session")
def dist(make, tmp_path_factory):
    """A folder with the files of a release."""
    folder = tmp_path_factory.mktemp("dist")
    make("dist", ARCH="", DIST=folder)
    return folder


@pytest.fixture(scope="session")
def minimal_debian(make, tmp_path_factory):
    """Stands in for an image from a registry. It has this machine's certificates in /ca.crt."""
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    root = tmp_path_factory.mktemp("minimal") / "debian"
    output_of(need("debootstrap"), "--variant=minbase", "bookworm", root)
    shutil.copy(ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt", root / "ca.crt")
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="session")
def buildah(minimal_debian, tmp_path_factory):
    """With the image `debian`, which has a place to mount Rust."""
    folder = tmp_path_factory.mktemp("buildah")
    buildah = Buildah(folder)
    container = buildah("from", "scratch")
    buildah("add", container, minimal_debian, "/")
    variables = [f"--env={name}=/ca.crt" for name in ("PIP_CERT", "CARGO_HTTP_CAINFO")]
    buildah("config", *variables, "--env=PATH=/opt/rust/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
    buildah("commit", "--rm", container, "debian")
    yield buildah
    shutil.rmtree(folder)


@pytest.fixture
def venv(tmp_path):
    """A new virtual environment that borrows this one's NumPy and SciPy."""
    folder = tmp_path / "my venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    return folder


@pytest.fixture
def overlay(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("only root can make the throwaway copy of this system")
    with Overlay(tmp_path_factory.mktemp("overlay"), [Path("/dev"), tmp_path_factory.getbasetemp()]) as system:
        yield system


@pytest.fixture(scope="session")
def odd_programs(compile_c, tmp_path_factory):
    """Two that a preloaded library can keep from starting: one with a sanitizer, and one that is built for musl."""
    for_musl = tmp_path_factory.mktemp("musl") / "nothing"
    subprocess.run([need("musl-gcc"), "-o", for_musl, TESTS / "programs/nothing.c"], check=True)
    return compile_c("nothing", "-fsanitize=address"), for_musl


@pytest.fixture(scope="session")
def r_tarball(package):
    need("R")
    return package("r-package")


@pytest.fixture(scope="session")
def r_library(r_tarball, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    output_of("R", "CMD", "INSTALL", f"--library={folder}", r_tarball)
    return folder
