# In the order of the enum in offblas.h.
all_modes <- c("auto", "cpu", "gpu")

are_whole <- function(x, least) {
  is.numeric(x) && length(x) > 0 && !anyNA(x) && all(x == round(x) & x >= least & x <= 2^53)
}

offblas_status <- function() {
  need_library()
  lines <- strsplit(.Call(C_status), "\n", fixed = TRUE)[[1]]
  status <- structure(sub("^[^:]*: ?", "", lines), names = sub(":.*", "", lines))
  causes <- c(setdiff(status[["idle"]], "no"), left_behind(only_without_offblas = TRUE))
  if (length(causes)) status[["idle"]] <- paste(causes, collapse = " | ")
  structure(status, class = "Dlist")
}

offblas_counters <- function() {
  need_library()
  as.data.frame(.Call(C_counters), stringsAsFactors = FALSE)
}

offblas_reset_counters <- function() {
  need_library()
  invisible(.Call(C_reset_counters))
}

offblas_explain <- function(routine, ..., profile = NULL) {
  need_library()
  arguments <- list(...)
  is_option <- vapply(seq_along(arguments), function(i) {
    is.character(arguments[[i]]) && isTRUE(nzchar(names(arguments)[i]))
  }, NA)
  dimensions <- unlist(arguments[!is_option])
  if (!is.character(routine) || length(routine) != 1) stop("`routine` must be one name, such as \"dgemm\"")
  if (!are_whole(dimensions, 0)) stop("the dimensions must be one or more whole numbers, none negative")
  options <- sprintf("%s=%s", names(arguments)[is_option], vapply(arguments[is_option], toString, ""))
  if (length(profile) > 1) stop("`profile` must be one card or file, such as \"RTX 4090\"")
  options <- c(options, sprintf("profile=%s", path.expand(as.character(profile))))
  estimate <- .Call(C_explain, paste(c(routine, options), collapse = " "), as.double(dimensions))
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
