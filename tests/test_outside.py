"""Other projects' own tests, with every valid call offloaded. They take minutes, and run only with `-m outside`."""

import importlib.util
import re
import sys

import pytest
from harness import HERE, need

pytestmark = pytest.mark.outside

SUITES = ["numpy.linalg", "scipy.linalg", "sklearn.decomposition", "sklearn.linear_model"]


def counts(result):
    offloaded = sum(count for line, count in result.trace.items() if line.route == "gpu")
    return f"{offloaded} of {result.trace.total()} calls offloaded" if offloaded else ""


@pytest.mark.parametrize("suite", SUITES)
def test_python_suite(forced, suite):
    if not all(importlib.util.find_spec(name) for name in (suite.split(".")[0], "hypothesis")):
        pytest.skip(f"{suite} or hypothesis is not installed")

    def failures(*selection, via):
        options = ["-q", "-rfE", "--tb=no", "-p", "no:cacheprovider", "-m", "not slow and not xslow", "--rootdir", root]
        result = forced.run(
            sys.executable, "-m", "pytest", *options, *selection, via=via, status=None, timeout=3000, COLUMNS=500
        )
        assert re.search(r"\d+ (passed|failed)", result.stdout), result.stdout[-2000:]
        return result, set(
            re.findall(r"^(?:FAILED|ERROR) \S*?([^/ ]+\.py::.*?)(?: - .*)?$", result.stdout, re.MULTILINE)
        )

    (root,) = importlib.util.find_spec(suite).submodule_search_locations
    result, ours = failures(root, via="preload")
    print(suite, result.stdout.splitlines()[-1], counts(result))
    print(*re.findall(r"^(?:FAILED|ERROR) .*", result.stdout, re.MULTILINE), sep="\n")
    assert counts(result)
    plain = failures(*(f"{root}/tests/{name}" for name in ours), via=None)[1] if ours else set()
    assert ours - plain == set()


def test_r_examples(forced):
    """Their printed output is compared, but for signs and digits lost to rounding."""
    plain, ours = (forced.run(need("Rscript"), HERE / "clients/examples.R", via=via) for via in (None, "preload"))
    print("R", counts(ours))
    assert counts(ours)
    number = r"[-+]? *((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
    topics = [
        dict(re.findall(r"^== (\S+)\n(.*?)(?=^== |\Z)", run.stdout, re.MULTILINE | re.DOTALL)) for run in (plain, ours)
    ]
    assert len(topics[0]) > 25
    for topic, text in topics[0].items():
        expected, found = ([float(x) for x in re.findall(number, each)] for each in (text, topics[1][topic]))
        # nls prints its stopping criterion, which rests on difference quotients and is good to the root of roundoff.
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-7 if topic == "nls" else 1e-9), topic
