"""Which CPU library stands behind each call."""

import os
import platform
import sys

import pytest
from support.harness import SYSTEM_LIBRARIES, Line, installed


@pytest.mark.parametrize("via", ["preload", "system"])
@pytest.mark.parametrize("kind", ["stale", "archive", "not a BLAS", "offblas itself", "integers"])
def test_an_unusable_cpu_library_warns_once(no_gpu, guest, tmp_path, via, kind):
    (tmp_path / "libblas.a").write_text("!<arch>\n")
    library = {
        "stale": tmp_path / "stale.so",
        "archive": tmp_path / "libblas.a",
        "not a BLAS": "libm.so.6",
        "offblas itself": no_gpu.system,
        "integers": SYSTEM_LIBRARIES / "libopenblas64.so.0",
    }[kind]
    if kind == "integers":
        installed(library)
    result = no_gpu.run(guest, "sizes", 2, 300, via=via, OFFBLAS_CPU_BLAS_LIB=library)
    (warning,) = result.stderr.splitlines()
    assert str(library) in warning and (kind == "archive" or kind in warning)


def test_with_no_cpu_blas_the_message_says_what_to_install(no_gpu, compile_c, tmp_path):
    program = compile_c("guest", no_gpu.preload, "-lm")
    for name in ("libopenblas.so.0", "libblas.so.3", "liblapack.so.3"):
        (tmp_path / name).touch()
    result = no_gpu.run(program, via=None, status=127, LD_LIBRARY_PATH=tmp_path)
    assert "dgemm_" in result.stderr and "apt install libopenblas0" in result.stderr


@pytest.mark.parametrize("preloaded", [None, "preload"])
@pytest.mark.parametrize(
    "blas, lapack", [("ours", "lapack"), ("blas", "ours"), ("ours", "openblas-pthread"), ("ours", "ours")]
)
def test_any_pairing_of_alternatives(forced, compile_c, tmp_path, blas, lapack, preloaded):
    for name, folder in [("libblas.so.3", blas), ("liblapack.so.3", lapack)]:
        (tmp_path / name).symlink_to(forced.system if folder == "ours" else installed(f"{folder}/{name}"))
    program = compile_c("pairing", "-l:liblapack.so.3", "-l:libblas.so.3")
    libraries = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    result = forced.run(program, via=preloaded, LD_LIBRARY_PATH=libraries)
    assert result.stdout == "GPU threads: 1\n"
    assert result.trace[Line("zgemm", "gpu", "mode-gpu")] == (1 if preloaded or "ours" in (blas, lapack) else 0)
    assert result.trace[Line("dpotrf", "gpu", "mode-gpu")] == (1 if preloaded or lapack == "ours" else 0)


@pytest.mark.parametrize("library", ["blas/libblas.so.3", "blis-serial/libblas.so.3"])
def test_complex_dot_products_and_lapack_with_a_plain_blas_behind_us(no_gpu, compile_c, library):
    program = compile_c("pairing", "-l:liblapack.so.3", "-l:libblas.so.3")
    result = no_gpu.run(program, via="system", OFFBLAS_CPU_BLAS_LIB=installed(library))
    no_gpu.assert_routed(result, ["zgemm", "dpotrf"])
    assert result.stderr == ""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL is for x86-64")
def test_complex_dot_products_with_mkl_behind_us(no_gpu, compile_c, tmp_path):
    no_gpu.run(sys.executable, "-m", "pip", "install", "--no-deps", "--prefix", tmp_path, "mkl", via=None)
    (library,) = tmp_path.glob("lib/libmkl_rt.so.*")
    program = compile_c("pairing", "-l:liblapack.so.3", "-l:libblas.so.3")
    settings = {"OFFBLAS_CPU_BLAS_LIB": library, "MKL_THREADING_LAYER": "SEQUENTIAL", "MKL_VERBOSE": 1}
    result = no_gpu.run(program, via="system", **settings)
    assert "MKL_VERBOSE ZGEMM" in result.stdout and result.stderr == ""


def test_one_process_holds_two_providers_of_one_name(either, compile_c):
    narrow = compile_c("plugin", "-shared", "-fPIC", "-DINT=int", installed("libopenblas.so.0"))
    broad = compile_c("plugin", "-shared", "-fPIC", "-DINT=long", installed("libopenblas64.so.0"))
    script = """if True:
        import ctypes, sys
        for plugin in map(ctypes.CDLL, sys.argv[1:]):
            plugin.product.restype = ctypes.c_double
            print(plugin.product())"""
    result = either.run(sys.executable, "-c", script, narrow, broad, narrow)
    assert result.stdout.split() == ["3.0"] * 3 and result.trace.total() == 3
    either.assert_routed(result, ["dgemm"])


@pytest.mark.parametrize("via", ["preload", "system"])
def test_the_configured_library_is_used_and_its_inner_calls_are_not_counted(no_gpu, compile_c, via):
    program = compile_c("spelling", "-DPREFIX=", "-DSUFFIX=", "-DINT=int", "-l:libblas.so.3")
    reference = installed("blas/libblas.so.3")
    result = no_gpu.run(program, via=via, OFFBLAS_CPU_BLAS_LIB=reference, LD_DEBUG="bindings")
    assert result.stdout == "16666 1666 1666 16666\n" * 4 and result.trace.total() == 16
    assert f"to {reference} [0]: normal symbol `cblas_dgemm'" in result.stderr
