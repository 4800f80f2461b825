"""An old nvblas.conf in a real process, and what a config may not make a process do."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.harness import SYSTEM_LIBRARIES, TESTS, need, parse_trace
from support.packages import output_of

NOBODY = 65534
# Without these the harness names an empty config, and the user's own could be found.
SEARCH = {"OFFBLAS_CONFIG_FILE": "", "XDG_CONFIG_HOME": "/nonexistent", "trace": False}


def test_changing_the_preloaded_path_is_enough(either, tmp_path):
    (tmp_path / "nvblas.conf").write_text(f"""
        NVBLAS_LOGFILE nvblas.log
        NVBLAS_TRACE_LOG_ENABLED
        NVBLAS_CPU_BLAS_LIB {SYSTEM_LIBRARIES}/libopenblas.so.0
        NVBLAS_GPU_LIST ALL 0
        NVBLAS_TILE_DIM 2048
        NVBLAS_GPU_DISABLED_ZGEMM
        NVBLAS_CPU_RATIO_CGEMM 0.07
        NVBLAS_AUTOPIN_MEM_ENABLED""")
    (tmp_path / "nvblas.log").write_text("earlier\n")
    script = [need("Rscript"), "-e", "a <- matrix(1, 9, 9); cat((a %*% a)[1], Re(a %*% (a + 0i))[1])"]
    result = either.run(*script, via=None, cwd=tmp_path, LD_PRELOAD=either.preload, **SEARCH)
    assert (result.stdout, result.stderr) == ("9 9", "")
    log = (tmp_path / "nvblas.log").read_text()
    assert log.startswith("earlier\n")
    assert {(line.routine, line.route) for line in parse_trace(log)} == {("dgemm", either.route), ("zgemm", "cpu")}


@pytest.mark.parametrize("log, route", [("stdout", "stdout"), ("/proc/version/log", "stderr")])
def test_a_log_that_is_no_file_goes_to_a_stream(no_gpu, guest, tmp_path, log, route):
    (tmp_path / "my.conf").write_text(f"NVBLAS_TRACE_LOG_ENABLED\nNVBLAS_LOGFILE {log}")
    result = no_gpu.run(guest, cwd=tmp_path, NVBLAS_CONFIG_FILE="my.conf", **SEARCH)
    assert "dgemm[cpu]" in getattr(result, route)
    assert result.stderr.count(log) == (route == "stderr")
    assert os.listdir(tmp_path) == ["my.conf"]


def test_a_stray_config_loads_no_code_and_follows_no_symlink(no_gpu, guest, compile_c, tmp_path):
    library = Path(shutil.copy(compile_c("idle_blas", "-shared"), tmp_path / "libidle.so"))
    library.chmod(0o666)
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "log").symlink_to("precious")
    config = tmp_path / "nvblas.conf"
    config.write_text(f"NVBLAS_CPU_BLAS_LIB {library}\nNVBLAS_LOGFILE log\nNVBLAS_TRACE_LOG_ENABLED")

    def run(**options):
        return no_gpu.run(guest, cwd=tmp_path, **SEARCH, **options).stderr

    assert run(via="system") == ""
    warnings = run()
    assert "CPU_BLAS_LIB in the working directory" in warnings and "cannot write LOGFILE" in warnings
    assert "libidle.so [0]" not in run(LD_DEBUG="files")
    assert (tmp_path / "precious").read_text() == "kept"


@pytest.mark.parametrize("library", ["preload", "system"])
def test_a_set_uid_program_reads_neither_the_environment_nor_a_users_file(no_gpu, library):
    if os.geteuid() != 0:
        pytest.skip("only root can make a program that runs as another user")
    # pytest's folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if os.statvfs(folder).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
            pytest.skip("set-uid has no effect here")
        folder.chmod(0o755)
        program, copy = folder / "program", shutil.copy(getattr(no_gpu, library), folder)
        flags = ["-pthread", "-rdynamic", "-Wl,--no-as-needed", copy, "-l:libblas.so.3", "-lm"]
        output_of("cc", TESTS / "programs/guest.c", "-o", program, *flags)
        (folder / "offblas").mkdir()
        for file in ("nvblas.conf", "offblas/offblas.conf"):
            (folder / file).write_text("NVBLAS_TRACE_LOG_ENABLED")
        sources = [
            {"OFFBLAS_TRACE_LOG_ENABLED": "1", "OFFBLAS_CONFIG_FILE": TESTS / "empty.conf"},
            {"OFFBLAS_CONFIG_FILE": "nvblas.conf"},
            {"NVBLAS_CONFIG_FILE": "nvblas.conf"},
            {"XDG_CONFIG_HOME": folder} if library == "system" else {},
        ]

        def obeyed():
            results = [no_gpu.run(program, via=None, cwd=folder, **SEARCH | source) for source in sources]
            return ["dgemm[cpu]" in result.stderr for result in results]

        assert obeyed() == [True] * 4
        os.chown(program, NOBODY, -1)
        program.chmod(0o4700)
        assert obeyed() == [False] * 4
