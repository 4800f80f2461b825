"""The Python wheel, installed by pip."""

import shutil
import sys
import zipfile

import pytest
from support.harness import TESTS, need
from support.packages import REPOSITORY, assert_right, assert_runs_programs, output_of


def pip(venv, *arguments):
    return output_of(sys.executable, "-m", "pip", "--python", venv / "bin/python", *arguments)


def assert_works(venv, no_gpu):
    (library,) = venv.glob("lib/*/site-packages/offblas/lib/liboffblas.so")
    assert_runs_programs(no_gpu, [venv / "bin/offblas"], library)
    script = f"import offblas, runpy; offblas.enable(); runpy.run_path({str(TESTS / 'clients/products.py')!r})"
    assert_right(no_gpu, no_gpu.run(venv / "bin/python", "-c", script, via=None), "dgemm", "zsyrk")


def test_the_wheel_installs_works_and_uninstalls(wheel, venv, no_gpu):
    assert b"EMULATED_FAULT" not in zipfile.ZipFile(wheel).read("offblas/lib/liboffblas.so")
    pip(venv, "install", "--no-index", wheel)
    assert_works(venv, no_gpu)
    pip(venv, "uninstall", "--yes", "offblas")
    assert list(venv.rglob("*offblas*")) == []


@pytest.mark.slow
def test_pip_builds_it_from_a_git_url(make, venv, no_gpu):
    need("cargo")
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    pip(venv, "install", f"git+{REPOSITORY.as_uri()}")
    assert_works(venv, no_gpu)


@pytest.mark.slow
@pytest.mark.parametrize("extra, cublas", [("cu12", "libcublas.so.12"), ("cu13", "libcublas.so.13")])
def test_an_extra_brings_cuda_libraries_that_load(wheel, venv, extra, cublas):
    pip(venv, "install", f"{wheel}[{extra}]")
    (solver,) = venv.glob("lib/*/site-packages/nvidia/*/lib/libcusolver.so.*")
    script = f"import ctypes; ctypes.CDLL({str(solver)!r}); print(open('/proc/self/maps').read())"
    (blas,) = venv.rglob(cublas)
    assert str(blas) in output_of(venv / "bin/python", "-c", script)
    shutil.rmtree(venv)
