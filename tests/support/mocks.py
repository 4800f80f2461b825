"""Builds the mock CUDA libraries."""

import subprocess
import zipfile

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


def make_wheels(folder, contents):
    """Stands in for NVIDIA's `cuda-toolkit`. `contents` has, for a major version, a folder of what it installs."""
    folder.mkdir()
    for version in ("12.9", "13.0", "13.2", "14.0"):
        name = f"cuda_toolkit-{version}"
        extras = "".join(f"Provides-Extra: {extra}\n" for extra in ("cublas", "cusolver", "cusparse", "nvjitlink"))
        with zipfile.ZipFile(folder / f"{name}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: cuda-toolkit\nVersion: {version}\n{extras}"
            wheel.writestr(f"{name}.dist-info/METADATA", metadata)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{name}.dist-info/RECORD", "")
            root = contents.get(int(version[:2]))
            for file in root.rglob("*.so.*") if root else []:
                wheel.write(file, file.relative_to(root))
    return folder
