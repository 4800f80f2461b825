import pytest


@pytest.fixture(scope="session")
def tracked(forced, no_gpu):
    """The forced build, on a kernel that can track writes."""
    report = no_gpu.run(no_gpu.command, "doctor", via=None, trace=False, status=None, PATH="").stdout
    if "writes can be tracked" not in report:
        pytest.skip(next(line for line in report.splitlines() if "residency" in line))
    return forced
