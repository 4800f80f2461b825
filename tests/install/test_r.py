"""The R package, on the build under test."""

import os
import sys

import pytest
import tomllib
from support.harness import OFFLOADED, UNCROWDED, need
from support.packages import REPOSITORY, output_of, remarks_of_cran_check, table
from support.pages import marked_mib, need_huge_pages

SOURCE = REPOSITORY / "r-bindings"


def test_r_cmd_check_has_no_remark(r_tarball, no_gpu):
    assert remarks_of_cran_check(no_gpu, r_tarball) == []


def test_its_versions_are_the_projects(r_tarball, no_gpu):
    version = output_of(no_gpu.command, "--version").split()[1]
    rust = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]["rust-version"]
    description = (SOURCE / "DESCRIPTION").read_text()
    assert r_tarball.name == f"offblas_{version}.tar.gz"
    assert f"Version: {version}\n" in description and f"rustc (>= {rust})" in description, "run make docs"


def test_its_header_is_the_librarys():
    assert (SOURCE / "src/offblas.h").read_text() == (REPOSITORY / "ffi/include/offblas.h").read_text()


def test_from_a_clone_without_rust_it_says_how_to_go_on(no_gpu, tmp_path):
    (tmp_path / "cargo").write_text("#!/bin/sh\necho cargo 1.63.0\n")
    (tmp_path / "cargo").chmod(0o755)
    words = need("R"), "CMD", "INSTALL", f"--library={tmp_path}", SOURCE
    result = no_gpu.run(*words, via=None, status=1, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "has 1.63.0: get it from https://rustup.rs" in result.stderr and "installs without Rust" in result.stderr


def test_it_installs_cuda_once_it_is_told_to(r_library, mocked, mock_wheels, tmp_path):
    variables = {"R_LIBS": r_library, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": mock_wheels}

    def session(*lines):
        (tmp_path / "typed").write_text("\n".join(["library(offblas)", *lines, ""]))
        with (tmp_path / "typed").open() as stdin:
            return mocked.run("R", "--interactive", "--vanilla", "--no-readline", via=None, stdin=stdin, **variables)

    install = f"offblas_install_cuda(python = {sys.executable!r})"
    declined = session(install, "n")
    assert "0.9 GB" in declined.stdout and "Nothing was downloaded" in declined.stderr
    assert not (tmp_path / "data").exists()
    assert "Installed" in session(install, "y").stdout
    product = "stopifnot(matrix(1, 99, 99) %*% matrix(1, 99, 99) == 99)"
    assert session(product, "offblas_remove_cuda()").trace == {OFFLOADED: 1}
    assert "offblas_install_cuda()" in session(product).stderr


def test_the_commands_arguments_stay_text(r_library, no_gpu):
    script = "cat(offblas::offblas_command('run', '--', 'sh', '-c', 'echo \"$0\"; exit 3', '$(id); `id` *'))"
    assert no_gpu.run("Rscript", "-e", script, via=None, R_LIBS=r_library).stdout == "$(id); `id` *\n3"


def test_it_loads_the_library_into_a_running_session(r_library, either):
    script = """x <- matrix(rnorm(3000 * 200), 3000)
        work <- function() list(solve(crossprod(x)), qr(x)$rank, cor(x), t(x) %*% x)
        expected <- work()
        library(offblas)
        routines <- function() {
          offblas_reset_counters()
          stopifnot(all.equal(work(), expected))
          offblas_counters()$routine
        }
        in_workers <- function() {
          cluster <- parallel::makeCluster(1)
          on.exit(parallel::stopCluster(cluster))
          parallel::clusterEvalQ(cluster, any(grepl("liboffblas", readLines("/proc/self/maps"))))[[1]]
        }
        stopifnot(c("dgemm", "dsyrk", "dgesv", "dqrdc2") %in% routines(), in_workers())
        stopifnot(with(offblas_counters(), cpu_calls + gpu_calls)[offblas_counters()$routine == "dsyrk"] == 2)
        offblas_disable()
        stopifnot(length(routines()) == 0, !nzchar(Sys.getenv("LD_PRELOAD")))
        offblas_enable()
        stopifnot("dgesv" %in% routines())
        cat(offblas_status()[["layers"]])"""
    option = f"options(offblas.library = '{either.preload}');" * either.is_emulated
    result = either.run("Rscript", "-e", option + script, via=None, R_LIBS=r_library, **UNCROWDED)
    assert result.stdout.startswith("R 4.")
    either.assert_routed(result, ["dsyrk", "dgesv", "dqrdc2"])


JOB = """library(offblas)
a <- matrix(runif(300^2), 300)
fit <- function(a) {
  values <- eigen(a)
  a %*% a # \x1b[2J
}
cluster <- parallel::makeCluster(1)
profile <- offblas_profile({
  for (i in 1:3) product <- fit(a)
  model <- lm(a[, 1] ~ a[, 2:200])
  ranks <- parallel::clusterCall(cluster, svd, a)
})
parallel::stopCluster(cluster)
stopifnot(product == a %*% a, sum(profile$calls[profile$called == "eigen"]) == 3)
stopifnot(inherits(try(offblas_profile(stop("inside")), TRUE), "try-error"), nrow(offblas_profile(1)) == 0)
print(profile, by = c(commandArgs(TRUE), "line")[1])
"""


def test_a_profile_has_the_users_lines_and_the_calls_of_workers(r_library, either, tmp_path):
    (tmp_path / "job.R").write_text(JOB)

    def run(*words):
        return either.run("Rscript", *words, cwd=tmp_path, trace=False, R_LIBS=r_library, **UNCROWDED).stdout

    where = either.route.upper()
    assert table(run("-e", "source('job.R', keep.source = TRUE)"), "Line", "Function", "Calls", "Where", "Source") == [
        ("", "", "dgesdd", f"{where} in workers", ""),
        ("job.R:10", "(top level)", "lm", where, "model <- lm(a[, 1] ~ a[, 2:200])"),
        ("job.R:4", "fit", "eigen", where, "values <- eigen(a)"),
        ("job.R:5", "fit", "%*%", where, "a %*% a # \\033[2J"),
    ]
    text, _, hint = run("job.R").rpartition("For line numbers")
    assert ("fit", "eigen") in table(text, "Function", "Calls") and "keep.source" in hint
    assert table(run("job.R", "routine"), "Routine") == [("dgeev",), ("dgemm",), ("dgesdd",), ("dqrls",)]


def test_a_cluster_from_before_is_named_until_it_is_stopped(r_library, no_gpu):
    script = """cluster <- parallel::makeCluster(1)
        library(offblas)
        cat(offblas_status()[["idle"]], "\\n")
        parallel::stopCluster(cluster); cluster <- parallel::makeCluster(1)
        cat(offblas_status()[["idle"]]); parallel::stopCluster(cluster)"""
    result = no_gpu.run("Rscript", "-e", script, via=None, R_LIBS=r_library)
    before, after = result.stdout.splitlines()
    assert "run without it" in before and "run without it" in result.stderr and after == "no"


def test_children_of_any_kind_start_once_it_is_loaded(r_library, no_gpu, odd_programs):
    script = "library(offblas); cat(sapply(commandArgs(TRUE), system2))"
    result = no_gpu.run("Rscript", "-e", script, *odd_programs, via=None, R_LIBS=r_library)
    assert (result.stdout, result.stderr) == ("0 0", "")


def test_it_names_a_library_that_cannot_be_loaded(r_library, no_gpu):
    script = "options(offblas.library = '/no/such.so'); library(offblas); cat(offblas_loaded())"
    result = no_gpu.run("Rscript", "-e", script, via=None, R_LIBS=r_library)
    assert result.stdout == "FALSE" and "cannot load the offblas library: /no/such.so" in result.stderr


def test_without_the_library_each_function_says_how_to_load_it(r_library, no_gpu):
    script = """options(offblas.library = '/no/such.so'); library(offblas)
        calls <- expression(offblas_status(), offblas_counters(), offblas_reset_counters(),
                            offblas_explain("dgemm", 9), with_offblas_mode("cpu", 1), offblas_benchmark())
        for (call in calls) writeLines(tryCatch({ eval(call); "no error" }, error = conditionMessage))"""
    result = no_gpu.run("Rscript", "-e", script, via=None, R_LIBS=r_library)
    assert result.stdout.splitlines() == ["the offblas library is not loaded; offblas_enable() loads it"] * 6


@pytest.mark.parametrize("via", ["preload", "system", "both"])
def test_its_own_tests_pass(r_library, either, via):
    result = either.run("Rscript", SOURCE / "tests/control.R", via=via, trace=False, R_LIBS=r_library)
    assert result.stdout == "right\n"
    assert len(result.stderr.splitlines()) == result.stderr.count("there is no GPU") == (either.route == "cpu")


def test_it_counts_and_plots_offloaded_calls(r_library, forced):
    script = """library(offblas)
        a <- matrix(1, 300, 300)
        stopifnot(with_offblas_mode("gpu", a %*% a) == 300)
        cat(with(offblas_counters(), c(routine, cpu_calls, gpu_calls, bytes_moved >= 3 * 8 * 300^2)), "")
        timings <- offblas_benchmark(c(30, 60), modes = c("cpu", "gpu"), times = 1)
        cat(identical(timings$offloaded, timings$mode == "gpu"), with_offblas_mode("gpu", offblas_explain("dgemm", 99))$route)
        pdf("plot.pdf", compress = FALSE, useKerning = FALSE)
        plot(timings)"""
    result = forced.run("Rscript", "-e", script, R_LIBS=r_library, OFFBLAS_MODE="auto")
    assert result.stdout == "dgemm 0 1 TRUE TRUE gpu"
    drawn = (result.cwd / "plot.pdf").read_bytes()
    assert all(b"(%s)" % label in drawn for label in (b"product", b"svd", b"cpu", b"gpu", b"offloaded"))


@pytest.mark.parametrize("setting", ["auto", "off"])
def test_loading_it_puts_large_vectors_on_huge_pages(r_library, no_gpu, setting):
    need_huge_pages()
    script = 'library(offblas); x <- runif(1e7); writeLines(readLines("/proc/self/smaps"))'
    result = no_gpu.run(
        "Rscript", "-e", script, via="system", R_LIBS=r_library, GLIBC_TUNABLES="", OFFBLAS_HUGE_PAGES=setting
    )
    assert (marked_mib(result.stdout) >= 76) == (setting == "auto")
