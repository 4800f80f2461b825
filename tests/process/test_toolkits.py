"""The release build's CUDA layer, mostly against mock libraries: which it picks, and what it passes them."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support.harness import OFFLOADED, TESTS, Line
from support.mocks import compile_library, install


def findings(build, **variables):
    result = build.run(build.command, "doctor", via=None, status=None, PATH="", **variables)
    return {
        topic: (level, text) for level, topic, text in re.findall(r"^(\w+) +(\S+) +(.*)", result.stdout, re.MULTILINE)
    }


@pytest.mark.parametrize("major", [10, 13])
@pytest.mark.parametrize(
    "settings", [{}, {"OFFBLAS_GPU_LIST": "ALL", "OFFBLAS_SM_COUNT": 9}, {"OFFBLAS_ZERO_COPY": "on"}]
)
def test_every_level_3_routine(mocked, tmp_path, major, settings):
    install(major, tmp_path / "driver")
    script = f"""
import sys, types, pathlib, unittest.mock
sys.path.insert(0, {str(TESTS)!r})
import numpy as np
from support.level3 import check, random_case
from support.native import Native
scratch = types.SimpleNamespace(mktemp=lambda _: pathlib.Path.cwd())
native = Native(types.SimpleNamespace(scratch=scratch, preload={str(mocked.preload)!r}, variables={{}}))
rng = np.random.default_rng(1)
for routine in {mocked.level3} * 8:
    case = random_case(rng, routine, (3, 40, 300))
    # CUDA 10 is not trusted with a complex product of one row.
    rows = case.n if routine[-1] == "k" else case.m
    refusable = {major} == 10 and routine[0] in "cz" and (rows <= 3 or rows % 100 == 1)
    assert check(native, rng, case, unittest.mock.ANY if refusable else "gpu").reason in ("mode-gpu", "unsupported")
assert native.lapack("d", "potrf", "L", 9, np.eye(9), 9, route="cpu") == 0 and native.last.reason == "unsupported"
"""
    result = mocked.run(
        sys.executable, "-c", script, via=None, MOCK_DRIVER=major * 1000, OFFBLAS_TILE_DIM=100, **settings
    )
    assert ("cannot apply SM_COUNT" in result.stderr) == (major == 10 and "OFFBLAS_SM_COUNT" in settings)


def test_a_missing_function_disables_only_its_routine(mocked, tmp_path):
    install(12, tmp_path / "driver", tmp_path / "driver")
    result = mocked.run(sys.executable, "-c", "import numpy as n; n.linalg.cholesky(n.eye(9) @ n.eye(9))")
    assert result.trace == {OFFLOADED: 1, Line("dpotrf", "cpu", "unsupported"): 1}
    assert result.stderr == "" and "without geev" in findings(mocked)["cuSOLVER"][1]


@pytest.mark.parametrize(
    "major, value, n, line",
    [
        (13, 1, 50_000, Line("zgemm", "cpu", "unsupported")),
        # An offloaded result is searched for NaN, and these have tens of gigabytes.
        pytest.param(13, 1, 40_000, Line("zgemm", "gpu", "mode-gpu"), marks=pytest.mark.exhaustive),
        pytest.param(13, 0, 50_000, Line("zgemm", "gpu", "mode-gpu"), marks=pytest.mark.exhaustive),
        pytest.param(12, 1, 50_000, Line("zgemm", "gpu", "mode-gpu"), marks=pytest.mark.exhaustive),
    ],
)
def test_cublas_own_variable_turns_on_the_guard_for_emulation(mocked, compile_c, tmp_path, major, value, n, line):
    """With zero-copy, one kernel has the whole result. Neither side writes it here, so it takes no memory."""
    install(major, tmp_path / "driver")
    script = f"""
import mmap
from ctypes import *
libc, size = CDLL(None), 16 * {n}**2
libc.mmap.restype = c_void_p
c = c_void_p(libc.mmap(None, c_size_t(size), mmap.PROT_READ, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, c_long()))
# With small pages, mapping so many zeros takes seconds.
libc.madvise(c, c_size_t(size), mmap.MADV_HUGEPAGE)
n, k = byref(c_int({n})), byref(c_int(1))
a, one, zero = (c_double * (2 * {n}))(), (c_double * 2)(1), (c_double * 2)()
libc.zgemm_(b"N", b"T", n, n, k, one, a, n, a, n, zero, c, n)
"""
    variables = {"CUBLAS_EMULATE_DOUBLE_PRECISION": value, "MOCK_DRIVER": major * 1000, "MOCK_IDLE": 1}
    variables |= {"OFFBLAS_ZERO_COPY": "on", "OFFBLAS_CPU_BLAS_LIB": compile_c("idle_blas", "-shared")}
    assert mocked.run(sys.executable, "-c", script, **variables).trace == {line: 1}


STACKS = """
import numpy as np
a = np.random.default_rng(1).normal(size=({count}, 3, 3))
a = a + a.transpose(0, 2, 1) + 20 * np.eye(3)
"""


@pytest.mark.parametrize("version", ["13.0.2", "13.1.0", "13.6.0", "13.7.0"])
def test_a_stacked_solve_shares_no_factor_where_cublas_would_overrun_it(mocked, tmp_path, version):
    install(13, tmp_path / "driver")
    script = STACKS.format(count=1001) + "assert np.allclose(np.linalg.inv(a) @ a[0] @ a, np.linalg.solve(a, a[0] @ a))"
    result = mocked.run(sys.executable, "-c", script, MOCK_MAJOR=12, MOCK_CUBLAS=version, MOCK_PAGEABLE=1)
    assert result.trace == {Line("dgesv", "gpu", "mode-gpu"): 2, OFFLOADED: 3}


@pytest.mark.parametrize("version, count", [("11.7.1", 9), ("11.7.5", 40_000)])
def test_stacked_eigenproblems_keep_within_what_cusolver_can_do(mocked, tmp_path, version, count):
    install(12, tmp_path / "driver", tmp_path / "driver")
    script = (
        STACKS.format(count=count)
        + "w, v = np.linalg.eigh(a); assert np.allclose(np.einsum('sij,sjk->sik', a, v), v * w[:, None])"
    )
    result = mocked.run(sys.executable, "-c", script, MOCK_CUSOLVER=version)
    assert result.trace == {Line("dsyevd", "gpu", "mode-gpu"): 1}


@pytest.mark.parametrize(
    "version, variables, attempts",
    [("12.0.9", {}, "native"), ("12.1.0", {}, "emulated"), ("12.1.0", {"MOCK_DIVERGES": 1}, "emulated native")],
)
def test_cusolver_emulates_where_it_can_and_is_tried_again_natively(mocked, tmp_path, version, variables, attempts):
    install(13, tmp_path / "driver", tmp_path / "driver")
    script = "import numpy as n; from scipy.linalg.lapack import dsyevd;"
    script += "assert n.allclose(dsyevd(n.ones((9, 9)) + n.eye(9), lower=1)[0], [1] * 8 + [10])"
    variables |= {"MOCK_CUSOLVER": version, "MOCK_PAGEABLE": 1, "OFFBLAS_FP64_EMULATION": "on"}
    result = mocked.run(sys.executable, "-c", script, **variables)
    assert result.trace == {Line("dsyevd", "gpu", "mode-gpu"): 1}
    assert result.stdout.split() == attempts.split()


@pytest.mark.parametrize("version, line", [("11.5.1", Line("dgemm", "cpu", "unsupported")), ("11.5.2", OFFLOADED)])
def test_a_long_gemv_stays_on_the_cpu_before_cuda_11_4(mocked, tmp_path, version, line):
    install(11, tmp_path / "driver")
    script = "import numpy as n; from scipy.linalg.blas import dgemm; assert (dgemm(1, n.ones((2**20, 2)), n.ones((2, 1))) == 2).all()"
    assert mocked.run(sys.executable, "-c", script, MOCK_CUBLAS=version, OFFBLAS_ZERO_COPY="on").trace == {line: 1}


def test_a_real_toolkit_without_cusolver(real_gpu, compile_c):
    hidden = {"LD_AUDIT": compile_c("hide_cusolver", "-shared", "-fPIC")}
    script = "import numpy as n; assert (n.linalg.cholesky(2 * n.eye(9) @ (2 * n.eye(9))) == 2 * n.eye(9)).all()"
    result = real_gpu.run(sys.executable, "-c", script, **hidden)
    assert result.trace == {OFFLOADED: 1, Line("dpotrf", "cpu", "unsupported"): 1}
    assert findings(real_gpu, **hidden)["cuSOLVER"][0] == "PROBLEM"


def test_a_program_that_resets_the_gpu_goes_on_with_the_cpu(mocked, tmp_path):
    install(13, tmp_path / "driver")
    product = "assert (numpy.ones((99, 99)) @ numpy.ones((99, 99)) == 99).all()"
    script = f"import ctypes, numpy; {product}; ctypes.CDLL('libcuda.so.1').cuDevicePrimaryCtxReset_v2(0); {product}"
    result = mocked.run(sys.executable, "-c", script)
    assert result.trace == {OFFLOADED: 1, Line("dgemm", "cpu", "gpu-failed"): 1}
    assert result.stderr.count("has reset the GPU") == 1


@pytest.mark.parametrize("slow", [{"MOCK_SOLVER_LOAD": 500_000}, {"MOCK_GEMM": 5000}])
@pytest.mark.parametrize("gpus", ["0", "ALL"])
def test_a_child_forked_while_a_cuda_library_is_busy_can_exit(mocked, soak, tmp_path, slow, gpus):
    install(13, tmp_path / "driver", tmp_path / "driver")
    result = mocked.run(soak, 1, OPENBLAS_NUM_THREADS=1, OFFBLAS_GPU_LIST=gpus, OFFBLAS_TILE_DIM=100, **slow)
    assert {line.reason for line in result.trace} == {"mode-gpu", "unsupported", "forked"}


def test_the_newest_toolkit_that_the_driver_can_run(mocked, guest, tmp_path):
    for major in (12, 13):
        install(major, tmp_path / "driver", tmp_path / "driver")
    for driver, blas, solver in [(13000, ".13", ".12"), (12080, ".12", ".11")]:
        found = findings(mocked, MOCK_DRIVER=driver)
        assert f"libcublas.so{blas}" in found["cuBLAS"][1] and f"libcusolver.so{solver}" in found["cuSOLVER"][1]
    level, text = findings(mocked, MOCK_DRIVER=11040)["cuBLAS"]
    assert level == "PROBLEM" and "the driver runs CUDA 11 and the only cuBLAS is for CUDA 13" in text
    result = mocked.run(guest, "sizes", 100, 100, MOCK_DRIVER=11040)
    assert result.trace == {Line("dgemm", "cpu", "no-gpu"): 2} and result.stderr.count("install CUDA 11") == 1


def test_a_toolkit_beside_the_program_counts_only_in_a_prefix(mocked, guest, tmp_path):
    install(12, tmp_path / "prefix/lib")
    for folder, route in [("bin", "gpu"), ("downloads", "cpu")]:
        (tmp_path / "prefix" / folder).mkdir()
        (line,) = mocked.run(shutil.copy(guest, tmp_path / "prefix" / folder)).trace
        assert line.route == route


def test_a_cusolver_of_another_toolkit_is_passed_over(mocked, tmp_path):
    install(12, tmp_path / "driver")
    install(11, tmp_path / "old", tmp_path / "driver")
    assert findings(mocked)["cuSOLVER"][0] == "PROBLEM"
    install(12, tmp_path / "new/lib64", tmp_path / "new/lib64")
    assert str(tmp_path / "new") in findings(mocked, CUDA_HOME=tmp_path / "new")["cuSOLVER"][1]


@pytest.mark.parametrize(
    "variable, major, blas, solver",
    [
        ("CUDA_HOME", 12, "lib64", "lib64"),
        ("CONDA_PREFIX", 11, "lib", "lib"),
        ("VIRTUAL_ENV", 12, "{site}/nvidia/cublas/lib", "{site}/nvidia/cusolver/lib"),
        ("VIRTUAL_ENV", 13, "{site}/nvidia/cu13/lib", "{site}/nvidia/cu13/lib"),
    ],
)
def test_the_usual_places(mocked, guest, tmp_path, variable, major, blas, solver):
    prefix = tmp_path / "prefix"
    install(major, *(prefix / folder.format(site="lib/python3.12/site-packages") for folder in (blas, solver)))
    assert "cuBLAS was not found" in mocked.run(guest).stderr
    mocked.assert_routed(mocked.run(guest, **{variable: prefix}), ["dgemm"])
    assert str(prefix) in findings(mocked, **{variable: prefix})["cuSOLVER"][1]


CHOLESKY = "import numpy as n; assert n.linalg.cholesky(4 * n.eye(9) @ n.eye(9))[8, 8] == 2"


def test_a_cusolver_that_is_newer_than_its_cublas_is_passed_over(mocked, tmp_path):
    blas = compile_library(tmp_path / "driver", "libcublas.so.12", "mock_cublas", "-DMAJOR=12")
    compile_library(tmp_path / "driver", "libcusolver.so.11", "mock_cusolver", "-DNEEDS=cublasNewer", blas)
    result = mocked.run(sys.executable, "-c", CHOLESKY)
    assert result.trace == {OFFLOADED: 1, Line("dpotrf", "cpu", "unsupported"): 1}
    level, text = findings(mocked)["cuSOLVER"]
    assert level == "PROBLEM" and "undefined symbol: cublasNewer" in text


def test_a_wheels_own_nvjitlink_comes_before_an_older_one_on_the_path(mocked, tmp_path):
    wheels = tmp_path / "prefix/lib/python3.12/site-packages/nvidia"
    install(12, wheels / "cublas/lib")
    compile_library(tmp_path / "driver", "libnvJitLink.so.12", "idle_blas", "-DIDLE(name)=")
    own = compile_library(wheels / "nvjitlink/lib", "libnvJitLink.so.12", "idle_blas")
    flags = ["-DNEEDS=dgeev_", own, f"-Wl,--enable-new-dtags,-rpath,{own.parent}"]
    compile_library(wheels / "cusolver/lib", "libcusolver.so.11", "mock_cusolver", *flags)
    assert findings(mocked, VIRTUAL_ENV=tmp_path / "prefix")["cuSOLVER"][0] == "ok"


def test_a_toolkit_that_has_dropped_the_gpu_is_passed_over(mocked, guest, tmp_path):
    install(13, tmp_path / "driver")
    result = mocked.run(guest, MOCK_MAJOR=7)
    assert result.trace == {Line("dgemm", "cpu", "no-gpu"): 1} and "7.0; install CUDA 12" in result.stderr
    install(12, tmp_path / "driver")
    assert mocked.run(guest, MOCK_MAJOR=6).trace == {OFFLOADED: 1}
    assert [findings(mocked, MOCK_MAJOR=major)["cuBLAS"][1][:7] for major in (7, 8)] == ["CUDA 12", "CUDA 13"]


def test_an_exclusive_gpu_is_used_only_if_it_is_named_or_the_program_has_it(mocked, guest, tmp_path):
    install(13, tmp_path / "driver")
    for listed in ("", "ALL"):
        result = mocked.run(guest, MOCK_COMPUTE_MODE=3, OFFBLAS_GPU_LIST=listed)
        assert result.trace == {Line("dgemm", "cpu", "no-gpu"): 1} and "name it in GPU_LIST" in result.stderr
    assert mocked.run(guest, MOCK_COMPUTE_MODE=3, OFFBLAS_GPU_LIST=0).trace == {OFFLOADED: 1}
    script = "import ctypes as c, numpy as n; c.CDLL('libcuda.so.1').cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()))"
    script += "; n.ones((9, 9)) @ n.ones((9, 9))"
    assert mocked.run(sys.executable, "-c", script, MOCK_COMPUTE_MODE=3).trace == {OFFLOADED: 1}


@pytest.mark.parametrize("library", ["libcudart.so.13", "libcuda.so.1", "libm.so.6"])
@pytest.mark.parametrize("start", ["auto", "eager"])
def test_a_program_that_has_loaded_cuda_is_the_first_to_initialize_it(mocked, tmp_path, library, start):
    install(13, tmp_path / "driver")
    compile_library(tmp_path / "driver", "libcudart.so.13", "idle_blas", "-DIDLE(name)=")
    script = f"""
import ctypes, numpy
ctypes.CDLL({library!r})
numpy.ones((99, 99)) @ numpy.ones((99, 99))
driver = ctypes.CDLL("libcuda.so.1")
print(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
driver.cuInit(0)
numpy.ones((99, 99)) @ numpy.ones((99, 99))
"""
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_MIN_SIZE_DGEMM": 50, "OFFBLAS_GPU_START": start}
    result, waits = mocked.run(sys.executable, "-c", script, **settings), "cuda" in library and start == "auto"
    reasons = [line.reason for line in result.trace.elements()]
    assert reasons == ["left-to-program" if waits else "above-min-size", "above-min-size"]
    assert result.stdout == f"{not waits}\n"


def test_the_trace_notices_cuda_that_is_loaded_between_two_calls(no_gpu, tmp_path):
    compile_library(tmp_path, "libcudart.so.13", "idle_blas", "-DIDLE(name)=")
    script = f"""
import ctypes, numpy
a = numpy.ones((600, 600))
for _ in range(2): a @ (a + 1)
ctypes.CDLL({str(tmp_path / "libcudart.so.13")!r})
a @ (a + 1)
"""
    log = tmp_path / "trace.log"
    no_gpu.run(sys.executable, "-c", script, OFFBLAS_LOGFILE=log, OPENBLAS_NUM_THREADS=1)
    lines = [line for line in log.read_text().splitlines() if "dgemm" in line]
    assert ["kept=left-to-program" in line for line in lines] == [False, False, True]


# What a toolkit may lack, by the first major version that is sure to have it.
NEWER = dict.fromkeys(["cusolverDnXgeev", "cusolverDnXgeev_bufferSize", "cublasSetEmulationStrategy"], 13)
NEWER |= dict.fromkeys(["cusolverDnXgesvdp", "cusolverDnXgesvdp_bufferSize", "cublasSetSmCountTarget"], 12)
NEWER |= {"cusolverDnCreateParams": 11}


@pytest.mark.slow
def test_nvidias_own_libraries(mocked):
    """CUDA_PREFIXES lists Python or conda environments that hold cuBLAS and cuSOLVER, with colons between."""
    prefixes = os.environ.get("CUDA_PREFIXES") or pytest.skip("CUDA_PREFIXES is not set")
    source = "".join(path.read_text() for path in (TESTS.parent / "src/device/cuda").glob("*.rs"))
    called = set(re.findall(r"\b(?:cublas[A-Z]|cusolverDn[A-Z])\w+(?<!_t)(?=[ (\]\n])", source))
    assert len(called) > 100
    for prefix in prefixes.split(":"):
        found = findings(mocked, VIRTUAL_ENV=prefix)
        major, blas = re.findall(r"CUDA (\d+), (\S+)", found["cuBLAS"][1])[0]
        libraries = [blas, found["cuSOLVER"][1].split(",")[0]]
        listing = subprocess.run(["nm", "-D", "--defined-only", *libraries], check=True, capture_output=True, text=True)
        missing = called - set(re.findall(r" T (\w+)", listing.stdout))
        assert all(int(major) < NEWER.get(name, 0) for name in missing), (major, missing)
