"""Netlib's LAPACK testers with offload forced: nothing may fail that passes on the CPU library alone."""

import re
from collections import Counter

import pytest
from support.harness import NETLIB, lapack_names, need
from support.netlib import confined

LINEAR = "getrf getrs gesv getri gecon potrf potrs posv potri pocon trtrs trtri geqrf orgqr ormqr geqp3 gels gelsd"
LINEAR += " gelss gelsy pstrf sytrf sytrs sysv sytri pptrf pptrs pptri tptrs tptri"
# Each tester and input file, with the routines that it must see offloaded. `?` is the precision.
SUITES = [
    ("xlintst", "?test", LINEAR),
    ("xeigtst", "sep", "syev syevd syevr syevx sytrd orgtr ormtr"),
    ("xeigtst", "svd", "gesdd gesvd"),
    ("xeigtst", "?sg", "sygv sygvd sygvx"),
    ("xeigtst", "?ed", "geev"),
    ("xeigtst", "nep", "gehrd orgqr ormqr"),
    ("xeigtst", "?ec", "trsyl"),
    # These test other routines, which call ours.
    ("xeigtst", "se2", "geqrf sytrd ormtr"),
    ("xeigtst", "?gg", "gemm"),
    ("xeigtst", "?gd", "geqrf orgqr ormqr gesvd"),
    ("xeigtst", "glm", "geqrf ormqr trtrs"),
    ("xeigtst", "gqr", "geqrf orgqr ormqr"),
    ("xeigtst", "gsv", "geqp3"),
    ("xeigtst", "csd", "orgqr"),
    ("xeigtst", "lse", "geqrf ormqr trtrs"),
]

# The precisions in which `make test` runs the longer inputs. It leaves the SVD's to `make test-full`.
QUICK = {
    "?test": "d",
    "svd": "",
    "?ec": "s",
    "?sg": "c",
    "?ed": "c",
    "?gd": "z",
    "se2": "d",
    "sep": "z",
    "nep": "dz",
}
# A path's failed cases come before this line.
FAILED_PATH = re.compile(r" *(\w+(?: drivers)?): +\d+ out of +\d+ tests failed")
# These failures are in no path's count.
COMPLAINT = re.compile(r"\*\*\*|returned INFO|rror code|rror messages|Error in |incorrectly|failed|tests fail")
# geev and geevx must give the same bits with and without eigenvectors.
SAME_EIGENVALUES = re.compile(r"[SDCZ](?:EV|VX): .* test\( 5\)=")
REAL = re.compile(r"-?\d+\.\d*(?:[ED]?[-+]\d+)?")


@pytest.fixture(scope="module")
def counters(compile_c):
    """A trace of these runs would have millions of lines."""
    return compile_c("counters", "-shared", "-fPIC", "-ldl")


def failures(report):
    """The cases that failed, each by its path and by the line that gives its sizes, type, seed and test.

    Real numbers are left out, since a case that fails on both sides has two different ratios.
    """
    assert "End of tests" in report, report[-3000:]
    found = Counter()
    since_verdict = []
    for line in report.splitlines():
        case = " ".join(REAL.sub(" ", line).split())
        if verdict := FAILED_PATH.match(line):
            found.update(f"{verdict[1]}: {case}" for case in since_verdict)
            since_verdict = []
        elif "passed the" in line:
            since_verdict = []
        elif COMPLAINT.search(line):
            found[case] += 1
        elif case:
            since_verdict.append(case)
    return found


def test_a_new_case_is_told_from_one_that_failed_already():
    def report(order, ratio, path="CGV"):
        case = f" Matrix order= {order}, type=19, seed=1284,3436,2461,1449, result  5 is {ratio}"
        return f"{case}\n {path} drivers:   1 out of   1092 tests failed to pass the threshold\n End of tests"

    known = failures(report(20, "8.389E+06"))
    assert not failures(report(20, "31.50")) - known
    assert failures(report(12, "8.389E+06")) - known
    assert failures(report(20, "8.389E+06", path="CGS")) - known
    assert failures(" Error in DTRSYL: RMAX =   0.100D+04\n End of tests")


def in_each_precision(tester, data, routines):
    for letter in "sdcz":
        marks = [] if letter in QUICK.get(data, "sdcz") else pytest.mark.exhaustive
        yield pytest.param(letter, tester, data, routines, marks=marks, id=f"{data}-{letter}")


@pytest.mark.parametrize(
    "letter, tester, data, routines", [case for suite in SUITES for case in in_each_precision(*suite)]
)
def test_no_new_failure(forced, counters, letter, tester, data, routines):
    new = new_failures(forced, counters, letter, tester, data, routines)
    if new and all(map(SAME_EIGENVALUES.fullmatch, new)):
        # For a few Hessenberg matrices, OpenBLAS's eigenvalues change in their last bits with the job. A geev that stays
        # on the CPU gets other such matrices from our gehrd than from its own. So this one test may do without ours.
        without_gehrd = {f"OFFBLAS_GPU_DISABLED_{letter.upper()}GEHRD": 1}
        new = new_failures(forced, counters, letter, tester, data, routines, **without_gehrd)
    assert not new, "\n".join(new)


@pytest.mark.parametrize("tester, data, routines", SUITES[:3], ids=[data for _, data, _ in SUITES[:3]])
def test_no_new_failure_on_mapped_memory(forced, counters, on_gpu, tester, data, routines):
    if not on_gpu and data != "sep":
        pytest.skip("the emulated device runs only the shortest of these")
    new = new_failures(forced, counters, "d", tester, data, routines, OFFBLAS_ZERO_COPY="on")
    assert not new, "\n".join(new)


def new_failures(forced, counters, letter, tester, data, routines, **settings):
    command = confined(forced, need(NETLIB / "lapack" / (tester + letter)))
    expected = lapack_names(letter, routines)
    expected += lapack_names(letter, "sptrf sptrs sptri") * (routines == LINEAR and letter in "sd")
    expected += lapack_names(letter, "hetrs hetri") * (routines == LINEAR and letter in "cz")

    def run(**options):
        with open(NETLIB / "lapack" / (data.replace("?", letter) + ".in")) as stdin:
            return forced.run(*command, stdin=stdin, trace=False, OPENBLAS_NUM_THREADS=1, **options)

    # The testers check each result with millions of tiny BLAS calls, which test_netlib_blas.py covers.
    blas = {entry["name"] for entry in forced.routines if entry["kind"] in ("blas", "level2")}
    disabled = {f"OFFBLAS_GPU_DISABLED_{name.upper()}": 1 for name in blas - set(expected)}
    result = run(LD_PRELOAD=counters, **disabled, **settings)
    rows = map(str.split, (result.cwd / "counters.txt").read_text().splitlines())
    offloaded = {name: int(gpu_calls) for name, _, gpu_calls in rows if int(gpu_calls)}
    print("offloaded:", offloaded)
    assert expected and set(expected) <= set(offloaded)
    # The first call that fails on the device prints a warning.
    assert "offblas:" not in result.stderr
    if new := failures(result.stdout):
        new -= failures(run(via=None).stdout)
    return new
