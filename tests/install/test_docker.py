"""The Dockerfile, built by buildah on a bootstrapped Debian, which needs no engine or registry."""

import shutil

import pytest
from support.harness import need
from support.packages import REPOSITORY, output_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def prebuilt(dist, tmp_path_factory):
    """A copy of what the Dockerfile needs, with a release in dist/."""
    context = tmp_path_factory.mktemp("context") / "offblas"
    shutil.copytree(REPOSITORY, context, symlinks=True, ignore=shutil.ignore_patterns("target", ".git", "dist"))
    shutil.copytree(dist, context / "dist")
    return context


def test_an_image_from_the_default_one_has_offblas_under_r_and_numpy(buildah, tmp_path):
    rust = output_of(need("rustc"), "--print", "sysroot").strip()
    buildah.build("offblas", REPOSITORY, f"--volume={rust}:/opt/rust:ro")
    install = "apt-get update && apt-get install -y --no-install-recommends r-base-core python3-numpy"
    (tmp_path / "Dockerfile").write_text(f"FROM offblas\nRUN {install}\n")
    container = buildah.build("mine", tmp_path)
    output, routines = buildah.run(container, "python3", "/clients/products.py")
    assert output == "right" and "dgemm[cpu]" in routines
    output, routines = buildah.run(container, "Rscript", "-e", "cat(coef(lm(c(2, 4, 6) ~ c(1, 2, 3)))[2])")
    assert output == "2" and "dqrls[cpu]" in routines
    assert buildah.run(container, "printenv", "OFFBLAS_HUGE_PAGES")[0] == "on"
    assert buildah.run(container, "printenv", "OPENBLAS_THREAD_TIMEOUT")[0] == "26"
    output, _ = buildah.run(container, "env", "-i", "Rscript", "-e", "cat(sessionInfo()$BLAS)")
    assert output == "/usr/lib/offblas/liboffblas_system.so"


def test_the_r_variant(buildah, prebuilt):
    container = buildah.build("r", prebuilt, "--target=r")
    script = "x <- crossprod(matrix(1, 9, 9)); cat(x[1], offblas::offblas_counters()$routine)"
    assert buildah.run(container, "Rscript", "-e", script) == ("9 dsyrk", {"dsyrk[cpu]"})


def test_the_r_variant_on_a_base_like_rockers(buildah, prebuilt, mocked, tmp_path):
    """As in rocker's images, R is there already and OpenBLAS is chosen by hand, but there is no CUDA."""
    steps = [
        "apt-get update && apt-get install -y --no-install-recommends r-base-core libopenblas-dev",
        "update-alternatives --set libblas.so.3-$(arch)-linux-gnu /usr/lib/*/openblas-pthread/libblas.so.3",
    ]
    (tmp_path / "Dockerfile").write_text("FROM debian\n" + "".join(f"RUN {step}\n" for step in steps))
    buildah.build("rocker", tmp_path)
    container = buildah.build("ours", prebuilt, "--target=r", "--build-arg=BASE=rocker", "--build-arg=CUDA=13")
    as_nobody = ["setpriv", "--reuid=65534", "env", "-i", "PATH=/usr/bin:/bin"]
    output, _ = buildah.run(container, *as_nobody, "Rscript", "-e", "library(offblas); cat(sessionInfo()$BLAS)")
    assert output == "/usr/lib/offblas/liboffblas_system.so"
    buildah("copy", "--chmod=755", container, tmp_path / "driver", "/driver")
    output, _ = buildah.run(container, *as_nobody, "LD_LIBRARY_PATH=/driver", "sh", "-c", "offblas doctor | head -n 3")
    assert output.count("/usr/local/share/offblas/cuda/") == 2


def test_the_python_variant(buildah, prebuilt):
    container = buildah.build("python", prebuilt, "--target=python")
    output, routines = buildah.run(container, "python", "/clients/products.py")
    assert output == "right" and "dgemm[cpu]" in routines
    script = "import numpy, offblas; offblas.enable(); print(offblas.status()['role'])"
    assert buildah.run(container, "python", "-c", script)[0] == "preload"
