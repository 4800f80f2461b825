# In the order of the enum in offblas.h.
all_modes <- c("auto", "cpu", "gpu")

how_to_load <- paste(
  "The offblas library is not loaded, and R can only load it as it starts.",
  "Either start R with `offblas run -- R`, or install the Debian package,",
  "run `sudo offblas-select on`, and restart R or RStudio's session.",
  sep = "\n"
)

.onLoad <- function(libname, pkgname) .Call(C_use_huge_pages)

.onAttach <- function(libname, pkgname) {
  if (!offblas_loaded()) packageStartupMessage(how_to_load)
}

need_library <- function() {
  if (!offblas_loaded()) stop(how_to_load, call. = FALSE)
}

are_whole <- function(x, least) {
  is.numeric(x) && length(x) > 0 && !anyNA(x) && all(x == round(x) & x >= least & x <= 2^53)
}

offblas_loaded <- function() .Call(C_loaded)

offblas_status <- function() {
  need_library()
  lines <- strsplit(.Call(C_status), "\n", fixed = TRUE)[[1]]
  structure(sub("^[^:]*: ?", "", lines), names = sub(":.*", "", lines), class = "Dlist")
}

offblas_counters <- function() {
  need_library()
  as.data.frame(.Call(C_counters), stringsAsFactors = FALSE)
}

offblas_reset_counters <- function() {
  need_library()
  invisible(.Call(C_reset_counters))
}

offblas_explain <- function(routine, ...) {
  need_library()
  dimensions <- c(...)
  if (!is.character(routine) || length(routine) != 1) stop("`routine` must be one name, such as \"dgemm\"")
  if (!are_whole(dimensions, 0)) stop("the dimensions must be one or more whole numbers, none negative")
  estimate <- .Call(C_explain, routine, as.double(dimensions))
  as.data.frame(estimate, stringsAsFactors = FALSE)
}

with_offblas_mode <- function(mode, expr) {
  need_library()
  if (length(mode) != 1 || !mode %in% all_modes) {
    stop("`mode` must be \"auto\", \"cpu\" or \"gpu\", not ", deparse(mode))
  }
  previous <- .Call(C_set_mode, match(mode, all_modes) - 1L)
  on.exit(.Call(C_set_mode, previous))
  expr
}
