# The file that this package has loaded, why it could not load one, and each variable that it has set, with its value
# before and after.
state <- new.env()
state$changed <- list()

.onLoad <- function(libname, pkgname) {
  state$problem <- tryCatch({
    offblas_enable()
    NULL
  }, error = conditionMessage)
}

.onAttach <- function(libname, pkgname) {
  if (!is.null(state$problem)) packageStartupMessage(state$problem)
}

need_library <- function() {
  if (!offblas_loaded()) stop("the offblas library is not loaded; offblas_enable() loads it", call. = FALSE)
}

own_file <- function(...) system.file(..., package = "offblas", mustWork = TRUE)

find_library <- function() {
  path <- getOption("offblas.library", own_file("lib", "liboffblas.so"))
  if (!is.character(path) || length(path) != 1) stop("the option offblas.library must be one path", call. = FALSE)
  normalizePath(path, mustWork = FALSE)
}

preload_in_workers <- function(path) {
  if (grepl(basename(path), Sys.getenv("LD_PRELOAD"), fixed = TRUE) || grepl(":", path, fixed = TRUE)) return()
  # This leads back to the root, but only for glibc's loader, which expands it. musl's then finds no such file and goes
  # on, where it would refuse to start a program with a library that is built for glibc.
  path <- paste0("/$LIB/../../..", path)
  # LD_PRELOAD is split at spaces, and the library path is not.
  entries <- c(LD_PRELOAD = path)
  if (grepl(" ", path, fixed = TRUE)) entries <- c(LD_PRELOAD = basename(path), LD_LIBRARY_PATH = dirname(path))
  # A program that is built with AddressSanitizer would refuse to start behind a preloaded library.
  entries <- c(entries, ASAN_OPTIONS = "verify_asan_link_order=0")
  for (name in names(entries)) {
    before <- Sys.getenv(name)
    set_until_disabled(name, if (nzchar(before)) paste0(before, ":", entries[[name]]) else entries[[name]])
  }
}

set_until_disabled <- function(name, value) {
  before <- if (is.null(state$changed[[name]])) Sys.getenv(name, NA) else state$changed[[name]][["before"]]
  state$changed[[name]] <- c(before = before, after = value)
  do.call(Sys.setenv, structure(list(value), names = name))
}

# Has the workers that start from now on add their calls to this process's times.
share_times <- function(needs_its_own) {
  path <- .Call(C_share_times, needs_its_own)
  if (nzchar(path) && path != Sys.getenv("OFFBLAS_LEDGER")) {
    note_earlier_workers(have_offblas = is.null(state$path) || grepl("liboffblas", Sys.getenv("LD_PRELOAD")))
    set_until_disabled("OFFBLAS_LEDGER", path)
  }
}

apply_settings <- function(settings) {
  if (length(settings) == 0) return()
  is_single <- vapply(settings, function(value) is.atomic(value) && length(value) == 1 && !is.na(value), NA)
  if (is.null(names(settings)) || !all(nzchar(names(settings)), is_single)) {
    stop("each setting takes a name and one value, as in gpu_start = \"eager\"", call. = FALSE)
  }
  as_text <- function(value) format(if (is.logical(value)) as.integer(value) else value, scientific = FALSE)
  values <- vapply(settings, as_text, "")
  variables <- paste0("OFFBLAS_", toupper(names(settings)))
  for (i in seq_along(values)) .Call(C_check_setting, variables[i], values[[i]])
  for (i in seq_along(values)) set_until_disabled(variables[i], values[[i]])
  .Call(C_reload_settings)
}

offblas_loaded <- function() .Call(C_loaded)

offblas_enable <- function(...) {
  settings <- list(...)
  if (!offblas_loaded()) {
    path <- find_library()
    problem <- .Call(C_load, path)
    if (!is.null(problem)) stop("cannot load the offblas library: ", problem, call. = FALSE)
    if (!offblas_loaded()) stop(path, " is not the offblas library", call. = FALSE)
    state$path <- path
  }
  apply_settings(settings)
  share_times(needs_its_own = FALSE)
  # This loads R's LAPACK module. The system library is not told of what is loaded later.
  La_version()
  .Call(C_enable)
  if (!is.null(state$path)) preload_in_workers(state$path)
  problem <- left_behind(only_without_offblas = TRUE)
  if (!is.null(problem)) warning(problem, call. = FALSE)
  invisible()
}

offblas_disable <- function() {
  if (offblas_loaded()) .Call(C_disable)
  for (name in names(state$changed)) {
    change <- state$changed[[name]]
    if (Sys.getenv(name) != change[["after"]]) next
    if (is.na(change[["before"]])) Sys.unsetenv(name) else set_until_disabled(name, change[["before"]])
  }
  has_settings <- any(startsWith(setdiff(as.character(names(state$changed)), "OFFBLAS_LEDGER"), "OFFBLAS_"))
  if (has_settings) .Call(C_reload_settings)
  state$changed <- list()
  invisible()
}
