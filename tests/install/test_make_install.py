"""`make install` and `make uninstall`."""

import os
import subprocess

import pytest
from support.harness import TESTS, need
from support.packages import PROGRAMS, REPOSITORY, assert_right, assert_runs_programs, output_of


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_an_installed_prefix_serves_programs(make, no_gpu, tmp_path):
    prefix = tmp_path / "my prefix"
    make("install", PREFIX=prefix)
    libraries = prefix / "lib/offblas"
    assert_runs_programs(no_gpu, [prefix / "bin/offblas"], libraries / "liboffblas.so")
    (tmp_path / "link").symlink_to(prefix / "bin/offblas")
    assert str(libraries) in no_gpu.run(tmp_path / "link", "run", "cat", "/proc/self/maps", via=None).stdout

    program = tmp_path / "version"
    flags = [f"-I{prefix}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-loffblas"]
    output_of("cc", PROGRAMS / "version.c", "-o", program, *flags)
    assert f"offblas {output_of(program)}" == output_of(no_gpu.command, "--version")
    output_of("cc", PROGRAMS / "blas.c", "-o", program, *flags, "-lblas")
    assert_right(no_gpu, no_gpu.run(program, via=None), "dgemm")

    script = [need("Rscript"), TESTS / "clients/products.R", libraries / "libblas.so.3"]
    result = no_gpu.run(*script, via=None, R_LD_LIBRARY_PATH=f"{libraries}:/usr/lib/R/lib")
    assert_right(no_gpu, result, "dgemm", "dgesdd")


def test_destdir_holds_everything_and_uninstall_takes_only_that(make, tmp_path):
    prefix, stage = tmp_path / "prefix", tmp_path / "stage"
    root = stage / prefix.relative_to("/")
    (root / "bin").mkdir(parents=True)
    (root / "bin/neighbour").touch()
    for _ in range(2):
        make("install", PREFIX=prefix, DESTDIR=stage)
    assert not prefix.exists()
    assert (root / "share/man/man1/offblas.1").read_text().count(".TH offblas") == 1
    for file in ("zsh/site-functions/_offblas", "fish/vendor_completions.d/offblas.fish"):
        assert "bench" in (root / "share" / file).read_text()
    complete = '. "$0"; COMP_WORDS=(offblas con) COMP_CWORD=1; _offblas offblas con offblas; echo "$COMPREPLY"'
    assert output_of("bash", "-c", complete, root / "share/bash-completion/completions/offblas") == "config\n"

    make("uninstall", PREFIX=prefix, DESTDIR=stage)
    assert files_in(root) == {"bin/neighbour"}


@pytest.mark.parametrize(
    "cargo, message",
    [("exit 127", "the PATH has none"), ("echo cargo 1.9.0", "the PATH has 1.9.0"), ("echo cargo 1.999.0", "gcc")],
)
def test_an_ordinary_user_gets_advice_and_no_sudo(on_gpu, tmp_path, cargo, message):
    if on_gpu:
        pytest.skip("packages are tested where they are built")
    mocks = {"cargo": cargo, "id": "echo 1000", "apt-get": "", "dpkg-query": "", "sudo": f"touch {tmp_path}/called"}
    for name, body in mocks.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    words = need("make"), "-C", REPOSITORY, "install", f"BUILT={tmp_path}/unbuilt", f"PREFIX={tmp_path}/prefix"
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    assert message in result.stderr and not (tmp_path / "called").exists()


def test_on_fedora_it_names_the_missing_packages(on_gpu, tmp_path):
    if on_gpu:
        pytest.skip("packages are tested where they are built")
    for name, body in {"dnf": "exit 1", "rpm": '[ "$3" = gcc ]'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    words = REPOSITORY / "scripts/install-packages", "gcc", "libc6-dev", "libopenblas0", "octave"
    result = subprocess.run(words, env={"PATH": str(tmp_path)}, capture_output=True, text=True, check=True)
    assert "dnf install glibc-devel openblas-serial openblas-threads\n" in result.stderr and "octave" in result.stderr
