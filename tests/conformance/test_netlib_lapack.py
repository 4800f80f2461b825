"""Netlib's LAPACK testers with offload forced: nothing may fail that passes on the CPU library alone."""

import re
from collections import Counter

import pytest
from support.harness import NETLIB, lapack_names, need
from support.netlib import confined

LINEAR = "getrf getrs gesv getri gecon potrf potrs posv potri pocon trtrs trtri geqrf orgqr ormqr geqp3 gels gelsd"
LINEAR += " gelss gelsy pstrf sytrf sytrs sysv sytri"
# Each tester and input file, with the routines that it must see offloaded. `?` is the precision.
SUITES = [
    ("xlintst", "?test", LINEAR),
    ("xeigtst", "sep", "syev syevd syevr syevx"),
    ("xeigtst", "svd", "gesdd gesvd"),
    ("xeigtst", "?sg", "sygv sygvd sygvx"),
    ("xeigtst", "?ed", "geev"),
    ("xeigtst", "nep", "gehrd orgqr ormqr"),
    ("xeigtst", "?ec", "trsyl"),
    # These test other routines, which call ours.
    ("xeigtst", "se2", "geqrf ormqr"),
    ("xeigtst", "?gg", "gemm"),
    ("xeigtst", "?gd", "geqrf orgqr ormqr gesvd"),
    ("xeigtst", "glm", "geqrf ormqr trtrs"),
    ("xeigtst", "gqr", "geqrf orgqr ormqr"),
    ("xeigtst", "gsv", "geqp3"),
    ("xeigtst", "csd", "orgqr"),
    ("xeigtst", "lse", "geqrf ormqr trtrs"),
]


@pytest.fixture(scope="module")
def counters(compile_c):
    """A trace of these runs would have millions of lines."""
    return compile_c("counters", "-shared", "-fPIC", "-ldl")


def failures(report):
    """How many tests failed on each path."""
    assert re.search("End of tests", report), report[-3000:]
    found = Counter()
    for path, count in re.findall(r"^ *(\w+)(?: drivers)?: +(\d+) out of +\d+ tests failed", report, re.MULTILINE):
        found[path] += int(count)
    for line in re.findall(r"^.*(?:\*\*\*|returned INFO|rror code|rror messages).*$", report, re.MULTILINE):
        found[line.strip()] += 1
    return found


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("tester, data, routines", SUITES, ids=[data for _, data, _ in SUITES])
def test_no_new_failure(forced, counters, letter, tester, data, routines):
    check(forced, counters, letter, tester, data, routines)


@pytest.mark.parametrize("tester, data, routines", SUITES[:3], ids=[data for _, data, _ in SUITES[:3]])
def test_no_new_failure_on_mapped_memory(forced, counters, on_gpu, tester, data, routines):
    if not on_gpu and data != "sep":
        pytest.skip("the emulated device runs only the shortest of these")
    check(forced, counters, "d", tester, data, routines, OFFBLAS_ZERO_COPY="on")


def check(forced, counters, letter, tester, data, routines, **settings):
    command, expected = confined(forced, need(NETLIB / "lapack" / (tester + letter))), lapack_names(letter, routines)
    expected += lapack_names(letter, "hetrs hetri") * (routines == LINEAR and letter in "cz")

    def run(**options):
        with open(NETLIB / "lapack" / (data.replace("?", letter) + ".in")) as stdin:
            return forced.run(*command, stdin=stdin, trace=False, OPENBLAS_NUM_THREADS=1, **options)

    # The testers check each result with many tiny products, which the BLAS testers cover.
    settings["OFFBLAS_RESIDENCY"] = "off"
    disabled = {f"OFFBLAS_GPU_DISABLED_{name.upper()}": 1 for name in forced.level3 if name not in expected}
    if routines == "geev":
        # For a few Hessenberg matrices OpenBLAS's eigenvalues change with the job. Other rounding would pick other ones.
        disabled[f"OFFBLAS_GPU_DISABLED_{letter.upper()}GEHRD"] = 1
    result = run(LD_PRELOAD=counters, **disabled, **settings)
    rows = map(str.split, (result.cwd / "counters.txt").read_text().splitlines())
    offloaded = {name: int(gpu_calls) for name, _, gpu_calls in rows if int(gpu_calls)}
    print("offloaded:", offloaded)
    assert expected and set(expected) <= set(offloaded)
    # The first call that fails on the device prints a warning.
    assert "offblas:" not in result.stderr
    if new := failures(result.stdout):
        new -= failures(run(via=None).stdout)
    assert not new, "\n".join(line for line in result.stdout.splitlines() if "passed" not in line)[-6000:]
