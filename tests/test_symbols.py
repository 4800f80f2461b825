"""What the libraries export."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import HERE, SYSTEM_LIBRARIES, installed, lapack_names
from level3 import ROUTINES

PLAIN = {form.format(routine) for routine in ROUTINES for form in ("{}_", "cblas_{}")}
LAPACK = """getrf getrs gesv getri gecon potrf potrs posv potri pocon trtrs trtri geqrf orgqr ormqr geqp3 gels gelsd
    syev syevd syevr sygvd geev gesdd gesvd"""
PLAIN |= {name + "_" for letter in "sdcz" for name in lapack_names(letter, LAPACK)}
CONTROL = set(re.findall(r"\b(offblas_\w+)\(", (HERE.parent / "ffi/include/offblas.h").read_text()))
SPELLINGS = [("", ""), ("", "64_"), ("scipy_", ""), ("scipy_", "64_")]


def exports(library):
    listing = subprocess.run(["nm", "-D", "--defined-only", library], check=True, capture_output=True, text=True)
    return {line.split()[-1] for line in listing.stdout.splitlines()}


def test_the_preload_library_exports_only_what_it_offloads(no_gpu):
    spelled = {prefix + name + suffix for name in PLAIN for prefix, suffix in SPELLINGS}
    assert exports(no_gpu.preload) == spelled | {"dqrdc2_", "dqrls_", "__gmon_start__", *CONTROL}


@pytest.mark.parametrize("library", ["blas/libblas.so.3", "lapack/liblapack.so.3"])
def test_the_system_library_has_the_whole_reference_abi(no_gpu, library):
    # What LAPACK added after 3.11 is reached through the dependency on OpenBLAS.
    ours = exports(no_gpu.system)
    assert len(ours) > 2300 and not any("64_" in name or "scipy" in name for name in ours)
    library = installed(library)
    missing = exports(library) - ours
    assert not missing or ".so.3.11" not in library.resolve().name, missing


def test_the_release_build_has_no_emulated_device(no_gpu):
    assert b"EMULATED" not in no_gpu.preload.read_bytes() + no_gpu.system.read_bytes()


@pytest.mark.parametrize("prefix, suffix", SPELLINGS)
def test_every_spelling_computes_the_same(either, compile_c, prefix, suffix):
    """The program links to offblas alone, which finds a CPU library of the right width."""
    libraries = []
    if suffix and not (SYSTEM_LIBRARIES / "libopenblas64.so.0").exists():
        if not prefix:
            pytest.skip("libopenblas64 is not installed")
        wheel = Path(np.__file__).parent.with_suffix(".libs")
        libraries = ["-Wl,--no-as-needed", *wheel.glob("libscipy_openblas64*"), f"-Wl,-rpath,{wheel}"]
    integer = "long" if suffix else "int"
    program = compile_c(
        "spelling", f"-DPREFIX={prefix}", f"-DSUFFIX={suffix}", f"-DINT={integer}", either.preload, *libraries
    )
    result = either.run(program, via=None)
    assert result.stdout == "16666 1666 1666 16666\n" * 4
    assert result.trace.total() == 16
    either.assert_routed(result, [p + family for p in "sdcz" for family in ("gemm", "syrk")])


def test_the_reference_helpers(no_gpu):
    library = ctypes.CDLL(no_gpu.system)
    n, one = ctypes.byref(ctypes.c_int(2)), ctypes.byref(ctypes.c_int(1))
    for letter, dtype in (("c", np.complex64), ("z", np.complex128)):
        x, y, dot = np.array([1 + 2j, 3 - 4j], dtype), np.array([2j, 1], dtype), np.zeros(1, dtype)
        getattr(library, letter + "dotcsub_")(n, x.ctypes, one, y.ctypes, one, dot.ctypes)
        assert dot[0] == np.vdot(x, y)
    index = ctypes.c_int()
    library.izamaxsub_(n, x.ctypes, one, ctypes.byref(index))
    library.cblas_dcabs1.restype = ctypes.c_double
    assert (index.value, library.cblas_dcabs1(x.ctypes)) == (2, 3)


@pytest.mark.parametrize("via", ["preload", "system"])
def test_the_callers_frame_is_not_written(no_gpu, compile_c, via):
    assert no_gpu.run(compile_c("caller_frame", "-ldl"), via=via, trace=False).stdout.split() == ["9", "9"]
