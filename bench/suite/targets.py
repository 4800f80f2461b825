"""Judges the runs: the answers must agree, and the speed-ups must meet their targets."""

import math
from decimal import Decimal

from suite.catalog import PACKAGES, PROGRAMS, SCRIPTS
from suite.figures import Run, Runs, forecast_error, gain, gain_without_gpu, mean, share

# The normal equations of a square matrix lose half the digits.
TOLERANCE = 1e-5

LEAST_GAIN = 0.97
# The programs that have a higher target of their own.
LEAST_GAINS: dict[str, float] = {"lm_aliased": 5, "portfolio": 5, "glm_logit": 3, "cmdscale": 3, "letkf": 3}
LEAST_GAINS |= {"lanczos_cg": 2.5, "nmf_spectra": 2.5, "control_lyap": 2}
LEAST_GAINS |= {"sklearn_search": 1.7, "parallel_boot_fit_last": 1.7}
LEAST_GAINS_WITHOUT_GPU = {"ape_pgls": 1.4}
LEAST_MEAN_OF_SCRIPTS = 3
LEAST_MEAN_OF_PACKAGES = 1.7
# Of the packages' ceilings.
LEAST_SHARE = 0.75
LEAST_MEAN_SHARE = 0.85
# Each file once.
FORECASTS = [*PACKAGES, "parallel_boot", "sklearn_search", *SCRIPTS]
LARGEST_FORECAST_ERROR = 0.25
LEAST_GOOD_FORECASTS = 20


def is_close(expected: str, found: str, digits: int | None) -> bool:
    """Rounding can go either way, so a number may differ by one in the last digit that counts."""
    try:
        first = float(expected)
        second = float(found)
    except ValueError:
        return expected == found
    if not (math.isfinite(first) and math.isfinite(second)):
        return False
    if digits is None:
        last_digit = 10.0 ** int(Decimal(expected).as_tuple().exponent) if "." in expected else 0
        return math.isclose(first, second, rel_tol=TOLERANCE, abs_tol=1.01 * last_digit)
    last_digit = 10.0 ** (Decimal(expected).adjusted() + 1 - digits)
    return abs(first - second) <= 1.01 * last_digit


def agree(plain: Run, ours: Run, digits: int | None) -> bool:
    expected = plain["output"].split()
    found = ours["output"].split()
    if not expected or len(expected) != len(found):
        return False
    return all(is_close(first, second, digits) for first, second in zip(expected, found, strict=True))


def problems_of(name: str, runs: Runs) -> list[str]:
    found = []
    plain = runs["openblas"]
    for side, run in runs.items():
        if side != "openblas" and not agree(plain, run, PROGRAMS[name].digits):
            found.append(f"{name} ({side}) gave {run['output']!r} where OpenBLAS gave {plain['output']!r}")
    if "no_gpu" in runs and runs["no_gpu"]["gpu_calls"]:
        found.append(f"{name} offloaded calls although the GPU was hidden")
    least = LEAST_GAINS.get(name, LEAST_GAIN)
    if gain(runs) < least:
        found.append(f"{name} is less than {least} times as fast")
    if name in LEAST_GAINS_WITHOUT_GPU and gain_without_gpu(runs) < LEAST_GAINS_WITHOUT_GPU[name]:
        found.append(f"{name} is less than {LEAST_GAINS_WITHOUT_GPU[name]} times as fast with no GPU")
    if name in PACKAGES and share(runs) < LEAST_SHARE:
        found.append(f"{name} reaches less than {LEAST_SHARE:.0%} of its ceiling")
    return found


def problems(programs: dict[str, Runs]) -> list[str]:
    """A group's mean is judged once the whole group has run."""
    found = [problem for name, runs in programs.items() for problem in problems_of(name, runs)]
    if programs.keys() >= PACKAGES.keys():
        packages = [programs[name] for name in PACKAGES]
        if mean(gain, packages) < LEAST_MEAN_OF_PACKAGES:
            found.append(f"the packages' geometric mean is below {LEAST_MEAN_OF_PACKAGES}")
        if mean(share, packages) < LEAST_MEAN_SHARE:
            found.append(f"the packages reach less than {LEAST_MEAN_SHARE:.0%} of their ceilings in the geometric mean")
    if programs.keys() >= SCRIPTS.keys() and mean(gain, (programs[name] for name in SCRIPTS)) < LEAST_MEAN_OF_SCRIPTS:
        found.append(f"the scripts' geometric mean is below {LEAST_MEAN_OF_SCRIPTS}")
    errors = [error for name in FORECASTS if (error := forecast_error(programs.get(name, {}))) is not None]
    good = sum(abs(error) <= LARGEST_FORECAST_ERROR for error in errors)
    if len(errors) == len(FORECASTS) and good < LEAST_GOOD_FORECASTS:
        found.append(f"only {good} forecasts are within {LARGEST_FORECAST_ERROR:.0%}")
    return found
