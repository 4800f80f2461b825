"""Builds the mock CUDA libraries."""

import subprocess

from support.harness import TESTS

SOLVER_SONAMES = {10: 10, 11: 11, 12: 11, 13: 12}


def compile_library(folder, soname, source, *flags):
    folder.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-w", f"-Wl,-soname,{soname},--no-as-needed", "-o", folder / soname]
    subprocess.run([*command, TESTS / f"programs/{source}.c", *flags], check=True)
    return folder / soname


def install(major, blas_folder, solver_folder=None):
    blas = compile_library(blas_folder, f"libcublas.so.{major}", "mock_cublas", f"-DMAJOR={major}")
    if solver_folder:
        soname = f"libcusolver.so.{SOLVER_SONAMES[major]}"
        compile_library(solver_folder, soname, "mock_cusolver", blas, f"-Wl,-rpath,{blas_folder}")
