# Runs with or without a GPU.
library(offblas)
error_of <- function(expr) tryCatch({
  expr
  "no error"
}, error = conditionMessage)

mode <- offblas_status()[["mode"]]
stopifnot(
  c("version", "role", "mode", "gpu", "profile", "config", "enabled", "idle", "layers") %in% names(offblas_status()),
  with_offblas_mode("cpu", offblas_status()[["mode"]]) == "cpu",
  with_offblas_mode("cpu", with_offblas_mode("gpu", offblas_status()[["mode"]])) == "gpu",
  error_of(with_offblas_mode("gpu", stop("inside"))) == "inside",
  offblas_status()[["mode"]] == mode,
  grepl("tpu", error_of(with_offblas_mode("tpu", 1)))
)

offblas_reset_counters()
stopifnot(identical(dim(offblas_counters()), c(0L, 7L)))
a <- matrix(1, 400, 400)
stopifnot(with_offblas_mode("cpu", a %*% a) == 400)
counted <- offblas_counters()
stopifnot(identical(counted$routine, "dgemm"), counted$cpu_calls == 1, counted$gpu_calls == 0, counted$cpu_seconds > 0)

stopifnot(
  with_offblas_mode("cpu", offblas_explain("dgemm", 4000))$route == "cpu",
  identical(offblas_explain("dgemm", 4000), offblas_explain("dgemm", c(4000, 4000), 4000L)),
  offblas_explain("dgemm", 4000)$cpu_seconds > offblas_explain("dgemm", 4000, 4000, 100)$cpu_seconds,
  offblas_explain("dsyevd", 4000, jobz = "N")$cpu_seconds < offblas_explain("dsyevd", n = 4000)$cpu_seconds,
  grepl("job=N.* is not an option", error_of(offblas_explain("dsyevd", 9, job = "N"))),
  grepl("dfoo", error_of(offblas_explain("dfoo", 9))),
  grepl("one name", error_of(offblas_explain(9))),
  grepl("whole", vapply(list(1.5, -1, NA, Inf, "9", NULL), function(n) error_of(offblas_explain("dgemm", n)), ""))
)

stopifnot(
  identical(offblas_explain("solve", 4000, profile = 4090), offblas_explain("solve", 4000, profile = "RTX 4090")),
  offblas_explain("solve", 4000, profile = "h100")$gpu_seconds > 0,
  grepl("built-in ones are", error_of(offblas_explain("solve", 9, profile = "voodoo")))
)

offblas_enable(gpu_disabled_dgemm = TRUE, min_size_dsyrk = 1e5)
stopifnot(offblas_explain("dgemm", 4000)$reason == "disabled", Sys.getenv("OFFBLAS_MIN_SIZE_DSYRK") == "100000")
offblas_disable()
offblas_enable()
stopifnot(
  offblas_explain("dgemm", 4000)$reason != "disabled",
  grepl("nearest is", error_of(offblas_enable(gpu_strt = "eager"))),
  grepl("name and one value", c(error_of(offblas_enable("eager")), error_of(offblas_enable(gpu_list = 0:1))))
)

set.seed(1)
seed <- .Random.seed
timings <- offblas_benchmark(c(40, 20), times = 1)
stopifnot(
  nrow(timings) == 2 * 6 * 2, timings$seconds > 0, !timings$offloaded[timings$mode == "cpu"],
  identical(seed, .Random.seed),
  grepl("operations.*chol.*lu", error_of(offblas_benchmark(operations = "lu"))),
  grepl("sizes", error_of(offblas_benchmark(0)))
)
pdf(NULL)
plot(timings)
stopifnot(par("mfrow") == 1)
cat("right\n")
