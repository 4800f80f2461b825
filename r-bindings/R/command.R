# Runs the offblas command that this package carries.

offblas_command <- function(...) {
  words <- as.character(unlist(list(...)))
  if (anyNA(words)) stop("an argument is NA", call. = FALSE)
  invisible(system2(own_file("bin", "offblas"), shQuote(words)))
}

run_or_stop <- function(...) {
  if (offblas_command(...) != 0) stop("that has failed, for the reason above", call. = FALSE)
}

offblas_install_cuda <- function(release = NULL, python = "python3", ask = interactive()) {
  if (length(release) > 1 || length(python) != 1) stop("`release` and `python` each take one value", call. = FALSE)
  words <- c("cuda", "install", sprintf("--release=%s", release), paste0("--python=", path.expand(python)))
  # The command cannot ask by itself, since in RStudio it has no terminal.
  if (ask) {
    run_or_stop(words, "--dry-run")
    if (!tolower(trimws(readline("Go on? [y/N] "))) %in% c("y", "yes")) {
      message("Nothing was downloaded.")
      return(invisible(FALSE))
    }
  }
  run_or_stop(words, "--yes")
  invisible(TRUE)
}

offblas_remove_cuda <- function() {
  run_or_stop("cuda", "remove")
  invisible()
}
