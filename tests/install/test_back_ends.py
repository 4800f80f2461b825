"""offblas as a back end of Julia and of FlexiBLAS, and with no BLAS but its own."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.harness import SYSTEM_LIBRARIES, TESTS, installed
from support.mocks import compile_library
from support.packages import REPOSITORY, output_of

PLAIN = ["-DPREFIX=", "-DSUFFIX=", "-DINT=int"]
SUMS = "16666 1666 1666 16666\n" * 4


def program_or_skip(name):
    """These two are in neither Debian 12 nor CI."""
    return Path(shutil.which(name) or pytest.skip(f"{name} is not on the PATH")).resolve()


def test_julias_product_and_svd(either):
    result = either.run(program_or_skip("julia"), TESTS / "clients/products.jl", either.preload, via=None)
    assert result.stdout == "right\n" and "Unable" not in result.stderr
    either.assert_routed(result, ["dgemm", "dgesdd"])


@pytest.mark.parametrize("way", ["back end", "preload"])
def test_a_program_on_flexiblas(either, compile_c, way):
    (library,) = program_or_skip("flexiblas").parents[1].glob("lib*/libflexiblas.so.3")
    program = compile_c("flexiblas_user", "-w", library, f"-Wl,-rpath,{library.parent}")
    back_end = either.system if way == "back end" else installed("libopenblas.so.0")
    result = either.run(program, via="preload" if way == "preload" else None, FLEXIBLAS=back_end)
    assert result.stdout.endswith("right, 1 thread\n")
    either.assert_routed(result, ["dgemm", "dgesv"])


def test_fedoras_threaded_openblas_is_preferred_to_its_serial_one(no_gpu, compile_c, tmp_path):
    compile_library(tmp_path, "libopenblasp.so.0", "idle_blas")
    program = compile_c("other_names", "-w", no_gpu.preload)
    loads = no_gpu.run(program, via=None, LD_LIBRARY_PATH=tmp_path, LD_DEBUG="files").stderr
    assert "libopenblasp.so.0" in loads and "file=libopenblas.so.0" not in loads


@pytest.mark.slow
@pytest.mark.parametrize("name", ["liboffblas.so", "liboffblas_system.so"])
def test_the_bundled_openblas_serves_a_machine_with_no_blas(no_gpu, compile_c, tmp_path, name):
    target = REPOSITORY / "target/bundled"
    options = ["--locked", "--config", "tests/cargo-profiles.toml", "--features", "bundled-openblas"]
    output_of("cargo", "build", *options, "--target-dir", target, cwd=REPOSITORY)
    # The loader is given the C library and nothing else.
    for library in ("libc.so.6", "libm.so.6", "libgcc_s.so.1"):
        shutil.copy(SYSTEM_LIBRARIES / library, tmp_path)
    (loader,) = SYSTEM_LIBRARIES.glob("ld-linux*")
    shutil.copy(loader, tmp_path / "loader")
    shutil.copy(loader, tmp_path)
    (tmp_path / "proc").mkdir()

    def run(library):
        shutil.copy(library, tmp_path)
        shutil.copy(compile_c("spelling", *PLAIN, f"-L{tmp_path}", f"-l:{name}"), tmp_path)
        script = 'mount --rbind /proc "$0/proc" && exec chroot "$0" /loader --library-path / /spelling'
        command = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-c", script, tmp_path]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run(no_gpu.folder / name).returncode == 127
    bundled = run(target / "debug" / name)
    assert (bundled.stdout, bundled.stderr) == (SUMS, "")
