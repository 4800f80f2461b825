"""The R package, compiled with cargo."""

import os
import shutil
from pathlib import Path

import pytest
from support.harness import need
from support.packages import REPOSITORY, output_of, remarks_of_cran_check

pytestmark = pytest.mark.slow


def test_with_its_crates_it_passes_crans_check_offline(make, no_gpu, tmp_path):
    make("r-source", DIST=tmp_path)
    (tarball,) = tmp_path.glob("source/*")
    assert remarks_of_cran_check(no_gpu, tarball, CARGO_NET_OFFLINE="true") == []


def test_remotes_builds_it_from_a_git_url_and_leaves_the_home_alone(no_gpu, tmp_path):
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    home, library = tmp_path / "my home", tmp_path / "my library"
    library.mkdir()
    # Rust is where rustup puts it, and not on the PATH.
    (home / ".cargo").mkdir(parents=True)
    (home / ".cargo/bin").symlink_to(Path(output_of(need("rustc"), "--print", "sysroot").strip()) / "bin")
    path = [folder for folder in os.get_exec_path() if not shutil.which("cargo", path=folder)]
    variables = {"HOME": home, "R_LIBS": library, "PATH": os.pathsep.join(path)}

    script = f"remotes::install_git('{REPOSITORY.as_uri()}', subdir = 'r-bindings', git = 'external')"
    result = no_gpu.run("Rscript", "-e", script, via=None, timeout=1800, **variables)
    assert "using rustc 1." in result.stdout + result.stderr
    assert [file.name for file in home.iterdir()] == [".cargo"] and len(list((home / ".cargo").iterdir())) == 1
    result = no_gpu.run("Rscript", "-e", "library(offblas); cat(crossprod(matrix(1, 9, 9))[1])", via=None, **variables)
    assert result.stdout == "9"
    no_gpu.assert_routed(result, ["dsyrk"])
