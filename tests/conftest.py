"""The suite runs on the built files, so it needs no Rust. With --gpu it offloads to a real GPU."""

import subprocess
from pathlib import Path

import pytest
from support.harness import TESTS, Build
from support.mocks import compile_library, install, make_wheels
from support.native import Native
from support.outcomes import Outcomes


def pytest_addoption(parser):
    parser.addoption("--release", type=Path, default=TESTS.parent / "target/release", help="the release build")
    parser.addoption("--emulated", type=Path, default=TESTS.parent / "target/debug", help="the emulated build")
    parser.addoption("--gpu", action="store_true", help="offload with the release build, to a real GPU")
    parser.addoption(
        "--setting", action="append", default=[], metavar="KEYWORD=VALUE", help="a setting for the offloaded calls"
    )
    parser.addoption("--outcomes", type=Path, help="append each test's outcome to this file, as a line of JSON")


def pytest_configure(config):
    # pytest-xdist's workers pass their reports to the first process.
    if config.getoption("--outcomes") and not hasattr(config, "workerinput"):
        config.pluginmanager.register(Outcomes(config.getoption("--outcomes")))


@pytest.fixture(scope="session")
def on_gpu(request):
    return request.config.getoption("--gpu")


@pytest.fixture(scope="session")
def no_gpu(request, tmp_path_factory):
    """The release build, with any GPU hidden."""
    return Build(request.config.getoption("--release"), tmp_path_factory, "cpu", CUDA_VISIBLE_DEVICES="")


@pytest.fixture(scope="session")
def forced(request, on_gpu, tmp_path_factory):
    """A build that has a device, with every valid call offloaded."""
    folder = request.config.getoption("--release" if on_gpu else "--emulated")
    settings = dict(f"OFFBLAS_{setting}".split("=", 1) for setting in request.config.getoption("--setting"))
    return Build(folder, tmp_path_factory, "gpu", is_emulated=not on_gpu, OFFBLAS_MODE="gpu", **settings)


@pytest.fixture(scope="session", params=["no_gpu", "forced"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def emulated(forced, on_gpu):
    if on_gpu:
        pytest.skip("faults are injected only on the emulated device")
    return forced


@pytest.fixture
def real_gpu(forced, on_gpu):
    if not on_gpu:
        pytest.skip("needs a real GPU: run tests/run-on-gpu")
    return forced


@pytest.fixture(scope="session")
def native(forced):
    return Native(forced)


@pytest.fixture(scope="session")
def blocked(no_gpu):
    """For the blocked algorithms that stand in for the CPU library's."""
    return Native(no_gpu, route="cpu", OFFBLAS_MODE="cpu")


@pytest.fixture(scope="session")
def compile_c(tmp_path_factory):
    def build(name, *flags):
        output = tmp_path_factory.mktemp("c") / name
        (source,) = TESTS.glob(f"programs/{name}.c*")
        subprocess.run(["cc", "-O1", "-pthread", "-o", output, source, *flags], check=True)
        return output

    return build


@pytest.fixture(scope="session")
def guest(compile_c):
    return compile_c("guest", "-rdynamic", "-l:libblas.so.3", "-lm")


@pytest.fixture(scope="session")
def soak(compile_c):
    return compile_c("soak", "-w", "-l:liblapack.so.3", "-l:libblas.so.3")


@pytest.fixture
def mocked(request, on_gpu, tmp_path, tmp_path_factory):
    """The release build, with every valid call offloaded to a mock driver."""
    if on_gpu:
        pytest.skip("this machine's own toolkit would be found")
    compile_library(tmp_path / "driver", "libcuda.so.1", "mock_driver")
    variables = {"LD_LIBRARY_PATH": str(tmp_path / "driver"), "OFFBLAS_MODE": "gpu"}
    # A toolkit that the user has installed would come before a mock.
    variables["XDG_DATA_HOME"] = str(tmp_path / "data")
    return Build(request.config.getoption("--release"), tmp_path_factory, "gpu", **variables)


@pytest.fixture(scope="session")
def mock_wheels(tmp_path_factory):
    """A folder of wheels for CUDA 12 and 13, laid out as NVIDIA's are."""
    folder = tmp_path_factory.mktemp("toolkits")
    install(12, folder / "12/nvidia/cublas/lib", folder / "12/nvidia/cusolver/lib")
    install(13, folder / "13/nvidia/cu13/lib", folder / "13/nvidia/cu13/lib")
    return make_wheels(folder / "wheels", {12: folder / "12", 13: folder / "13"})
