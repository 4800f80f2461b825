# Below this, the status has no advice.
least_lost_seconds <- 0.1

offblas_profile <- function(expr) {
  need_library()
  if (!capabilities("Rprof")) stop("this R was built without its profiler")
  if (isTRUE(state$is_profiling)) stop("offblas_profile() cannot be used inside another")
  share_times(needs_its_own = TRUE)
  file <- tempfile()
  on.exit({
    .Call(C_end_profile)
    utils::Rprof(NULL)
    unlink(file)
    state$is_profiling <- FALSE
  })
  state$is_profiling <- TRUE
  before <- workers_times()
  # R's profiler writes the stack whenever the library tells of a call, and at no other time.
  utils::Rprof(file, interval = 0.9, line.profiling = TRUE)
  .Call(C_begin_profile)
  expr
  own <- as.data.frame(.Call(C_end_profile), stringsAsFactors = FALSE)
  utils::Rprof(NULL)

  places <- places_in(readLines(file), nrow(own), parent.frame(), attr(substitute(expr), "srcfile"))
  workers <- difference(workers_times(), before)
  rows <- rbind(cbind(places, own), cbind(unknown_places(nrow(workers)), workers))
  rows <- add_up(rows, setdiff(names(rows), amounts))
  has_lost <- sum(rows$lost_seconds) >= least_lost_seconds
  idle <- if (has_lost) strsplit(offblas_status()[["idle"]], " | ", fixed = TRUE)[[1]]
  structure(rows, advice = setdiff(c(idle, left_behind()), "no"), class = c("offblas_profile", "data.frame"))
}

amounts <- c("calls", "cpu_seconds", "gpu_seconds", "lost_seconds")

workers_times <- function() {
  times <- as.data.frame(.Call(C_times_so_far), stringsAsFactors = FALSE)
  times[times$in_workers, ]
}

# One row for each combination of the `keys`.
add_up <- function(rows, keys) {
  group <- do.call(paste, c(unname(rows[keys]), sep = "\r"))
  sums <- rowsum(data.matrix(rows[amounts]), group, reorder = FALSE)
  data.frame(rows[!duplicated(group), keys, drop = FALSE], sums, row.names = NULL, check.names = FALSE)
}

difference <- function(after, before) {
  before[amounts] <- lapply(before[amounts], `-`)
  rows <- add_up(rbind(after, before), setdiff(names(after), amounts))
  rows[rows$calls > 0, ]
}

print.offblas_profile <- function(x, by = c("line", "routine"), ...) {
  by <- match.arg(by)
  # Some of its columns have been picked out.
  if (!all(c(names(unknown_places(0)), "routine", "reason", "in_workers", amounts) %in% names(x))) {
    return(print(as.data.frame(x)))
  }
  writeLines(if (nrow(x)) table_lines(x, by) else "offblas saw no call that is large enough for a GPU.")
  if (by == "line" && all(is.na(x$line)) && !all(x$in_workers)) {
    writeLines("For line numbers, run the script by source(FILE, keep.source = TRUE).")
  }
  if (length(attr(x, "advice"))) writeLines(c("", "In this session so far:", paste("-", attr(x, "advice"))))
  invisible(x)
}

table_lines <- function(x, by) {
  cells <- if (by == "routine") list(Routine = x$routine) else line_cells(x)
  groups <- split(seq_len(nrow(x)), do.call(paste, c(unname(cells), list(x$in_workers, sep = "\r"))))
  groups <- groups[order(-vapply(groups, function(rows) sum(x$cpu_seconds[rows], x$gpu_seconds[rows]), 0))]
  summaries <- vapply(groups, function(rows) summary_cells(x[rows, ]), character(3))
  first <- vapply(groups, `[`, 0L, 1)
  columns <- c(list(Seconds = summaries[1, ], Where = summaries[2, ], Why = summaries[3, ]), lapply(cells, `[`, first))
  # A character that a terminal would act on is shown by its escape.
  shown <- Map(function(heading, cells) {
    format(c(heading, encodeString(cells)), justify = if (heading == "Seconds") "right" else "left")
  }, names(columns), columns)
  trimws(do.call(paste, c(unname(shown), sep = "  ")), "right")
}

line_cells <- function(x) {
  # Of a worker's call, only the routine is known.
  cells <- list(Function = x$`function`, Calls = ifelse(x$in_workers, x$routine, x$called))
  if (all(is.na(x$line))) return(cells)
  c(cells, list(Line = ifelse(is.na(x$line), "", paste0(x$file, ":", x$line)), Source = x$source))
}

# The time of some rows, where they ran, and the reasons for most of that time.
summary_cells <- function(rows) {
  seconds <- rows$cpu_seconds + rows$gpu_seconds
  percent <- if (sum(seconds) > 0) round(100 * sum(rows$gpu_seconds) / sum(seconds)) else 0
  where <- if (percent == 0) "CPU" else if (percent == 100) "GPU" else paste0(percent, "% GPU")
  reasons <- names(sort(tapply(seconds, rows$reason, sum), decreasing = TRUE))
  c(sprintf("%.3f", sum(seconds)), paste0(where, if (rows$in_workers[1]) " in workers"), toString(utils::head(reasons, 2)))
}
