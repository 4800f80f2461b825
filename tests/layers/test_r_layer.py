"""The layer for R, beside the code that it stands in for."""

import pytest
from support.harness import TESTS, Line, need

CLIENT = TESTS / "clients/r_layer.R"


@pytest.fixture(scope="module")
def plain_results(no_gpu, tmp_path_factory):
    file = tmp_path_factory.mktemp("r") / "plain.rds"
    no_gpu.run(need("Rscript"), CLIENT, file, via=None)
    return file


def test_values_names_warnings_and_errors_are_rs(either, plain_results):
    result = either.run("Rscript", CLIENT, plain_results)
    assert result.stdout == "compared\n"
    assert sum(count for line, count in result.trace.items() if line[:2] == ("dsyrk", either.route)) >= 12


@pytest.mark.parametrize("setting", ["auto", "off"])
def test_cov_is_a_product_unless_the_layers_are_off(forced, setting):
    result = forced.run(need("Rscript"), "-e", "x <- cov(matrix(rnorm(200), 20))", OFFBLAS_LAYERS=setting)
    assert result.trace == ({Line("dsyrk", "gpu", "mode-gpu"): 1} if setting == "auto" else {})
