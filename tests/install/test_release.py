"""The files of `make dist`, each installed on systems that have never seen the project."""

import os
import shutil

import pytest
from support import systems
from support.harness import need
from support.packages import output_of, remarks_of_cran_check

pytestmark = pytest.mark.slow

R_JOB = "cat(round(coef(lm(c(2, 4, 6) ~ c(1, 2, 3)))[2]), crossprod(matrix(1, 9, 9))[1])"
R_ROUTINES = {"dqrls", "dsyrk"}


@pytest.fixture(scope="module", params=["debian-amd64", "debian-arm64", "glibc-2.28"])
def system(request, tmp_path_factory):
    if os.geteuid() != 0 or os.uname().machine != "x86_64":
        pytest.skip("the other systems are made by root, on x86-64")
    folder = tmp_path_factory.mktemp("system")
    kind, _, architecture = request.param.partition("-")
    yield systems.debian(folder / "root", architecture) if kind == "debian" else systems.glibc_2_28(folder)
    shutil.rmtree(folder)


@pytest.fixture
def run(system, dist, tmp_path):
    return lambda script: system.run(script, tmp_path, dist)


def assert_serves_r_and_numpy(run, command):
    output, routines = run(f"{command} run -- Rscript -e '{R_JOB}'")
    assert output == "2 9" and R_ROUTINES <= routines
    output, routines = run(f"{command} run -- python3 /clients/products.py")
    assert output == "right\n" and "dgemm" in routines


def test_it_has_every_file_with_its_checksum(dist, no_gpu):
    version = output_of(no_gpu.command, "--version").split()[1]
    names = {f"offblas_{version}.tar.gz", "offblas.def"}
    for architecture, processor in systems.PROCESSORS.items():
        names |= {f"offblas_{version}_{architecture}.deb", f"offblas-{version}-1.{processor}.rpm"}
        names |= {f"offblas-{version}-linux-{processor}.tar.gz"}
        names |= {f"offblas-{version}-py3-none-manylinux_2_27_{processor}.whl"}
    assert {file.name for file in dist.iterdir()} == names | {"SHA256SUMS"}
    checked = output_of("sha256sum", "--check", "SHA256SUMS", cwd=dist, env={"LC_ALL": "C"})
    assert set(checked.splitlines()) == {f"{name}: OK" for name in names}


def test_the_system_is_what_it_stands_for(run, system, request):
    glibc = "2.28" if "2.28" in request.node.name else "2.36"
    script = "import os; print(os.getuid(), os.uname().machine, os.confstr('CS_GNU_LIBC_VERSION'))"
    assert run(f'python3 -c "{script}"; command -v cc gcc || :')[0] == f"1000 {system.processor} glibc {glibc}\n"


def test_the_tarball_works_wherever_it_is_put(run, system):
    run(f"tar -xf /release/offblas-*-linux-{system.processor}.tar.gz; mv offblas-* 'my tools'")
    assert_serves_r_and_numpy(run, "'my tools/bin/offblas'")
    assert "encoding_rs" in run("cat 'my tools/share/doc/offblas/NOTICES'")[0]


def test_the_wheel(run):
    run("python3 -m pip install --user --no-index --find-links /release offblas")
    assert_serves_r_and_numpy(run, ".local/bin/offblas")
    script = "import offblas, runpy; offblas.enable(); runpy.run_path('/clients/products.py')"
    output, routines = run(f'python3 -c "{script}"')
    assert output == "right\n" and "dgemm" in routines


def test_the_r_package(run):
    run("""Rscript -e 'dir.create(Sys.getenv("R_LIBS_USER"), recursive = TRUE)'
        Rscript -e 'install.packages(Sys.glob("/release/offblas_*.tar.gz"), repos = NULL)'""")
    output, routines = run(f"Rscript -e 'library(offblas); {R_JOB}'")
    assert output == "2 9" and R_ROUTINES <= routines
    output, _ = run("""Rscript -e 'offblas::offblas_command("doctor"); offblas::offblas_profile(svd(diag(300)))'""")
    assert "libcuda.so.1" in output and "PROBLEM" not in output and "svd" in output


def test_renv_snapshots_and_restores_it(run, system):
    if not system.shared:
        pytest.skip("only conda-forge has renv")
    # With no cache, the package can come back only from the cellar. renv itself stays, since it would need the network.
    no_cache = "export RENV_CONFIG_CACHE_ENABLED=false"
    run(f"""{no_cache}; mkdir -p first/renv/cellar; cd first; cp /release/offblas_*.tar.gz renv/cellar/
        echo 'library(offblas); {R_JOB}' >job.R
        Rscript -e 'renv::init(bare = TRUE)'
        Rscript -e 'renv::install("offblas"); renv::snapshot()'
        cd; mv first second; rm -r second/renv/library/*/*/*/offblas""")
    output, routines = run(f"{no_cache}; cd second; Rscript -e 'renv::restore()' >&2; Rscript job.R")
    assert output.endswith("2 9") and R_ROUTINES <= routines


def test_the_rpm(run, system, dist):
    (package,) = dist.glob(f"*.{system.processor}.rpm")
    assert "blas.so" not in output_of(need("rpm"), "--query", "--provides", "--package", package)
    assert "glibc >= 2.27\n" in output_of("rpm", "--query", "--requires", "--package", package)
    # These systems have the libraries that it needs, but not from an rpm.
    rpm = ["rpm", "--root", system.root, "--dbpath", "/var/lib/rpm", "--nodeps"]
    output_of(*rpm, "--install", "--ignorearch", package)
    assert_serves_r_and_numpy(run, "/usr/bin/offblas")
    output_of(*rpm, "--erase", "offblas")
    assert list((system.root / "usr").rglob("*offblas*")) == []


def test_the_deb(overlay, dist, no_gpu):
    overlay.run("dpkg", "--install", *dist.glob("*_amd64.deb"))
    overlay.run("offblas-select", "on")
    as_nobody = [*overlay.enter, "setpriv", "--reuid=65534", "env", "PATH=/usr/bin:/bin", "OFFBLAS_LOGFILE=stderr"]
    result = no_gpu.run(*as_nobody, "Rscript", "-e", R_JOB, via=None, OFFBLAS_CONFIG_FILE="")
    assert result.stdout == "2 9" and "dsyrk[cpu]" in result.stderr


def test_the_r_package_passes_crans_check(dist, no_gpu):
    assert remarks_of_cran_check(no_gpu, *dist.glob("offblas_*.tar.gz")) == []
