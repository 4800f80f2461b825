"""The Python package, on the build under test."""

import re
import shutil
import sys
import textwrap

import pytest
from support.harness import TESTS, UNCROWDED, installed, python_with_numpy
from support.packages import REPOSITORY, assert_right, table
from support.pages import marked_mib, need_huge_pages


@pytest.fixture
def python(either, tmp_path):
    """Runs a script that can import offblas, laid out as in the wheel."""
    if not (REPOSITORY / "python").is_dir():
        pytest.skip("the package's source is not here")
    package = shutil.copytree(REPOSITORY / "python/offblas", tmp_path / "offblas")
    (package / "lib").mkdir()
    (package / "lib/liboffblas.so").symlink_to(either.preload)

    def run(script, via=None, interpreter=sys.executable, **options):
        script = f"import offblas\n{textwrap.dedent(script)}"
        return either.run(interpreter, "-c", script, via=via, PYTHONPATH=tmp_path, **options)

    return run


def test_enable_reaches_numpy_and_scipy_with_no_preload(python, either):
    script = f"import runpy; offblas.enable(); runpy.run_path({str(TESTS / 'clients/decompositions.py')!r})"
    assert_right(either, python(script), "dgesv", "zgesdd", "dsyevr")


@pytest.mark.parametrize("interpreter", [sys.executable, "/usr/bin/python3"])
def test_enable_reaches_what_is_already_imported_and_disable_undoes_it(python, either, interpreter):
    script = """
        import os, subprocess, sys, numpy, scipy.linalg
        a, before = numpy.eye(400) + 1, dict(os.environ)
        def calls():
            offblas.reset_counters()
            assert numpy.allclose(scipy.linalg.cholesky(a), numpy.linalg.cholesky(a).T) and (a @ (2 * a))[0, 0] == 806
            return {name: row.cpu_calls + row.gpu_calls for name, row in offblas.counters().items()}
        def is_in_workers():
            script = "print('liboffblas' in open('/proc/self/maps').read())"
            return subprocess.check_output([sys.executable, "-c", script]) == b"True\\n"
        a @ (2 * a)
        for _ in range(2):
            offblas.enable()
            assert calls() == {"dgemm": 1, "dpotrf": 2} and is_in_workers()
            assert offblas.status()["layers"] == f"NumPy {numpy.__version__}, SciPy {scipy.__version__}"
            offblas.disable()
            assert calls() == {} and offblas.status()["enabled"] == "no" and os.environ == before
    """
    either.assert_routed(python(script, interpreter=python_with_numpy(interpreter)), ["dgemm", "dpotrf"])


@pytest.mark.parametrize("imported", ["before", "after"])
def test_calls_that_stay_on_the_cpu_keep_the_blas_that_the_user_has_preloaded(python, imported):
    """Debian's NumPy is linked to the reference BLAS here, and the trace marks that library's calls."""
    script = f"""
        if {imported == "before"}:
            import numpy
        offblas.enable()
        import numpy
        numpy.ones((200, 200)) @ numpy.eye(200)
    """
    reference = ":".join(str(installed(f"{name}/lib{name}.so.3").parent) for name in ("blas", "lapack"))
    options = {"interpreter": python_with_numpy("/usr/bin/python3"), "LD_LIBRARY_PATH": reference}
    options |= {"OFFBLAS_MODE": "cpu", "OFFBLAS_LOGFILE": "stderr"}
    assert "kernels=reference" in python(script, **options).stderr
    trace = python(script, LD_PRELOAD="libopenblas.so.0", **options).stderr
    assert "dgemm[cpu]" in trace and "kernels=reference" not in trace


def test_children_of_any_kind_start_after_enable(python, odd_programs):
    script = f"""
        import subprocess
        offblas.enable()
        for program in {list(map(str, odd_programs))}:
            subprocess.run(program, check=True)
    """
    assert python(script).stderr == ""


def test_enable_shortens_the_spinning_of_an_openblas_that_is_loaded_later(python):
    script = """
        import ctypes, os
        os.environ.pop("OPENBLAS_THREAD_TIMEOUT", None)
        offblas.enable()
        print(ctypes.CDLL("libopenblas.so.0").openblas_thread_timeout())
    """
    assert python(script).stdout == "26\n"


def test_the_cell_magic_reports_by_function(python, either, on_gpu):
    if on_gpu:
        pytest.skip("IPython is tested on the emulated device")
    script = """
        import numpy, scipy.linalg
        from IPython import InteractiveShell
        shell = InteractiveShell.instance(user_ns={"numpy": numpy, "scipy": scipy, "a": numpy.eye(400) + 1})
        shell.run_line_magic("load_ext", "offblas")
        shell.run_cell("def fit():\\n    numpy.linalg.inv(a)\\n    return scipy.linalg.cholesky(a)")
        shell.run_cell_magic("offblas.profile", "", "x = fit(), fit(), a @ (2 * a)")
    """
    where = either.route.upper()
    assert table(python(script, IPYTHONDIR="ipython").stdout, "Where", "Function", "Calls", "Line", "Source") == [
        (where, "(top level)", "(an operator)", "cell:1", "x = fit(), fit(), a @ (2 * a)"),
        (where, "fit", "numpy.linalg.inv", "cell:2", "numpy.linalg.inv(a)"),
        (where, "fit", "scipy.linalg.cholesky", "cell:3", "return scipy.linalg.cholesky(a)"),
    ]


JOB = """
import sys, numpy, scipy.linalg, offblas
from joblib import Parallel, delayed
offblas.enable()
a = numpy.random.default_rng(1).random((400, 400))
def steps():
    for _ in range(3):
        b = a @ a.copy()  # \x1b[2J
        yield b
with offblas.profile() as profile:
    scipy.linalg.schur(a)
    last = [*steps()][-1] @ a
    Parallel(2)(delayed(numpy.linalg.det)(a) for _ in range(4))
assert sys.gettrace() is None
print(profile.by_routine() if sys.argv[1:] else profile)
assert [(row.calls, row.line) for row in profile.rows if row.in_workers] == [(4, 13)]
"""


def test_a_profile_has_the_users_lines_and_the_calls_of_workers(python, either, tmp_path):
    (tmp_path / "job.py").write_text(JOB)

    def run(*arguments):
        return either.run(sys.executable, tmp_path / "job.py", *arguments, via=None, trace=False, **UNCROWDED).stdout

    where, why = {"gpu": ("GPU", "mode-gpu"), "cpu": ("CPU", "no-gpu")}[either.route]
    found = table(run(), "Line", "Function", "Calls", "Where", "Source")
    assert [row[:3] for row in found] == [
        ("job.py:11", "(top level)", "scipy.linalg.schur"),
        ("job.py:12", "(top level)", "(an operator)"),
        ("job.py:13", "(top level)", "joblib.parallel.Parallel.__call__"),
        ("job.py:8", "steps", "(an operator)"),
    ]
    assert found[2][3] == f"{where} in workers" and found[3][3:] == (where, "b = a @ a.copy()  # \\x1b[2J")
    assert ("dgetrf", f"{where} in workers", why) in table(run("routines"), "Routine", "Where", "Why")


def test_a_pool_from_before_is_named_with_its_remedy(python):
    script = """
        import pytest
        from joblib import Parallel, delayed
        def loaded():
            return set(Parallel(2)(delayed(lambda: "liboffblas" in open("/proc/self/maps").read())() for _ in "ab"))
        assert loaded() == {False}
        with pytest.warns(RuntimeWarning, match="run without it"):
            offblas.enable()
        with offblas.profile() as profile:
            assert loaded() == {False}
        assert "run without it" in str(profile)
        import joblib, re
        eval(re.search(r"call (\\S+) first", offblas.status()["idle"])[1])
        assert loaded() == {True} and offblas.status()["idle"] == "no"
    """
    python(script)


def test_the_status_says_why_the_gpu_is_idle_and_enable_applies_the_remedy(python, either):
    if not either.is_emulated:
        pytest.skip("only the emulated device can pretend that the program has loaded CUDA")
    script = """
        import numpy, os, pytest
        offblas.enable()
        a = numpy.ones((1000, 1000))
        def offloaded():
            offblas.reset_counters()
            for _ in range(12):
                a @ a.copy()
            return offblas.counters()["dgemm"].gpu_calls
        assert "set GPU_START=eager" in offblas.status()["idle"]
        assert offloaded() == 0 and "(left-to-program)" in offblas.status()["idle"]
        before = dict(os.environ)
        for settings, cause in [({"gpu_strt": 1}, "nearest is"), ({"tile_dim": 9, "mode": "x"}, "auto, cpu or gpu")]:
            with pytest.raises(ValueError, match=cause):
                offblas.enable(**settings)
        assert os.environ == before
        offblas.enable(gpu_start="eager", gpu_memory_limit="1G")
        assert offloaded() == 12
        with pytest.raises(ValueError, match="once the GPU has started"):
            offblas.enable(gpu_memory_limit="2G")
        with pytest.raises(ValueError, match="after the first"):
            offblas.enable(layers="off")
        if os.fork() == 0:
            os._exit(offloaded())
        assert os.wait()[1] == 0 and "(forked)" in offblas.status()["idle"]
        offblas.enable(gpu_disabled_dgemm=True)
        assert offloaded() == 0
        offblas.disable()
        offblas.enable(gpu_start="eager")
        assert offloaded() == 12
    """
    settings = {"OFFBLAS_MODE": "auto", "OFFBLAS_RESIDENCY": "off", "EMULATED_PROGRAM_HAS_CUDA": 1}
    assert python(script, trace=False, **settings, **UNCROWDED).stderr == ""


def test_the_module_runs_a_script_or_a_command(python, either, tmp_path):
    (tmp_path / "offblas/bin").symlink_to(either.folder)
    (tmp_path / "job.py").write_text(
        "import sys, numpy; numpy.linalg.inv(numpy.eye(9)); print(__debug__, sys.argv[1:])"
    )
    module = [sys.executable, "-O", "-m", "offblas"]
    for job in [tmp_path / "job.py"], ["-m", "job"]:
        result = either.run(*module, *job, "--help", "a b", via=None, PYTHONPATH=tmp_path)
        assert result.stdout == "False ['--help', 'a b']\n"
        either.assert_routed(result, ["dgesv"])
    assert either.run(*module, "library", via=None, PYTHONPATH=tmp_path).stdout == f"{either.preload}\n"


def test_the_module_takes_what_python_takes_and_the_options_of_run(python, either, tmp_path):
    (tmp_path / "offblas/bin").symlink_to(either.folder)
    (tmp_path / "folder").mkdir()
    script = "import offblas; print(offblas.status()['role'])"
    for name in ("job.py", "plain", "folder/__main__.py"):
        (tmp_path / name).write_text(script)

    def module(*words):
        return either.run(sys.executable, "-m", "offblas", *words, via=None, trace=False, PYTHONPATH=tmp_path)

    for words in [tmp_path / "plain"], [tmp_path / "folder"], ["-mjob"], ["-u", "-c", script]:
        assert module(*words).stdout == "preload\n"
    for options in ["--report"], ["--report", "--profile", "4090"], ["--profile=4090", "--report"]:
        result = module(*options, "-m", "job")
        assert result.stdout == "preload\n" and "no call was intercepted" in result.stderr
    usage = module("--help").stdout
    known = python("from offblas.__main__ import COMMANDS; print(*COMMANDS)").stdout
    assert "SCRIPT" in usage and re.findall(r"^  (\w+)  ", usage, re.MULTILINE) == known.split()


def test_a_profiled_cell_keeps_its_value_and_its_exception(python, on_gpu):
    if on_gpu:
        pytest.skip("IPython is tested on the emulated device")
    script = """
        from IPython import InteractiveShell
        shell = InteractiveShell.instance()
        shell.run_line_magic("load_ext", "offblas")
        assert shell.run_cell("%%offblas.profile\\nx = 2\\n%time y = 3\\nx * y").result == 6
        assert shell.run_cell("%%offblas.profile\\n# nothing").success
        assert isinstance(shell.run_cell("%%offblas.profile\\n{}[x]").error_in_exec, KeyError)
        assert isinstance(shell.run_cell("%%offblas.profile\\nx +").error_in_exec, SyntaxError)
    """
    assert python(script, IPYTHONDIR="ipython").stdout.count("offblas saw no call") == 3


def test_the_version_is_the_installed_one(python, tmp_path):
    assert python("print(hasattr(offblas, '__version__'))").stdout == "False\n"
    (tmp_path / "offblas-1.2.dist-info").mkdir()
    (tmp_path / "offblas-1.2.dist-info/METADATA").write_text("Name: offblas\nVersion: 1.2\n")
    assert python("print(offblas.__version__)").stdout == "1.2\n"


def test_enable_is_never_too_late_once_offblas_serves_numpy(python):
    script = "import numpy; offblas.enable(); print(offblas.status()['role'])"
    assert python(f"offblas.enable(); {script}").stdout == "preload\n"
    assert python(script, via="preload").stdout == "preload\n"
    assert python(script, via="system", interpreter=python_with_numpy("/usr/bin/python3")).stdout == "system\n"


def test_importing_loads_nothing_and_asking_says_how_to(python):
    script = "print('liboffblas' in open('/proc/self/maps').read()); offblas.counters()"
    result = python(script, status=1)
    assert result.stdout == "False\n" and "not loaded in this process: call offblas.enable()" in result.stderr


def test_the_mode_holds_for_its_block_and_the_counters_follow(python, either):
    script = """
        offblas.enable()
        import numpy, pytest
        a = numpy.ones((400, 400))
        before = offblas.status()["mode"]
        with offblas.mode("cpu"):
            a @ (2 * a)
            with pytest.raises(KeyError), offblas.mode("gpu"):
                assert offblas.status()["mode"] == "gpu" and (a @ (2 * a) == 800).all()
                raise KeyError
            a @ (2 * a)
        assert offblas.status()["mode"] == before
        ((routine, counter),) = offblas.counters().items()
        assert counter.cpu_seconds > 0 and (counter.gpu_seconds > 0) == (counter.bytes_moved >= 3 * a.nbytes)
        print(routine, counter.cpu_calls, counter.gpu_calls, counter.bytes_moved > 0)
        offblas.reset_counters()
        assert offblas.counters() == {}
        with pytest.raises(ValueError, match="tpu"), offblas.mode("tpu"):
            pass
    """
    expected = "dgemm 2 1 True\n" if either.route == "gpu" else "dgemm 3 0 False\n"
    assert python(script, trace=False).stdout == expected


def test_explain_gives_the_route_and_refuses_bad_calls(python, either):
    script = """
        offblas.enable()
        import pytest
        large = offblas.explain("dgemm", 4000)
        assert large == offblas.explain("dgemm", 4000, 4000, 4000)
        assert large.cpu_seconds > offblas.explain("dgemm", 4000, 4000, 100).cpu_seconds > 0
        if large.route == "gpu":
            assert 0 < large.gpu_seconds < large.cpu_seconds and large.reason == "gpu-faster"
            assert [offblas.explain("dgemm", n).route for n in (large.crossover // 2, large.crossover)] == ["cpu", "gpu"]
        else:
            assert (large.gpu_seconds, large.crossover) == (None, None)
        print(large.route)
        on_cards = [offblas.explain("solve", 4000, profile=card) for card in (4090, "RTX 4090", "h100")]
        assert on_cards[0] == on_cards[1] and on_cards[0].gpu_seconds > on_cards[2].gpu_seconds
        with pytest.raises(ValueError, match="built-in ones are"):
            offblas.explain("solve", 9, profile="voodoo")
        with pytest.raises(ValueError, match="dfoo"):
            offblas.explain("dfoo", 9)
        assert offblas.explain("dsyevd", 4000, jobz="N").cpu_seconds < offblas.explain("dsyevd", 4000).cpu_seconds
        with pytest.raises(ValueError, match="job=N.* is not an option"):
            offblas.explain("dsyevd", 9, job="N")
        for dimensions in [(), (9, 9), (-1,), (2**64 + 9,)]:
            with pytest.raises(ValueError, match="dimension"):
                offblas.explain("dgemm", *dimensions)
    """
    assert python(script, OFFBLAS_MODE="auto").stdout == f"{either.route}\n"


@pytest.mark.parametrize("setting", ["auto", "off"])
def test_enable_puts_the_blocks_of_later_modules_on_huge_pages(python, setting):
    need_huge_pages()
    script = """
        offblas.enable()
        import numpy, os
        os.environ["OFFBLAS_MODE"] = "cpu"
        block = numpy.empty(10**7)
        assert offblas.status()["mode"] == "cpu"
        print(open("/proc/self/smaps").read())
    """
    result = python(script, GLIBC_TUNABLES="", NUMPY_MADVISE_HUGEPAGE=0, OFFBLAS_HUGE_PAGES=setting)
    assert (marked_mib(result.stdout) >= 76) == (setting == "auto")
