# Names the place in the user's own code for each stack that R's profiler has written.

longest_source <- 60

unknown_places <- function(count) {
  empty <- character(count)
  data.frame(`function` = empty, file = empty, line = rep(NA_integer_, count), source = empty, called = empty,
             check.names = FALSE, stringsAsFactors = FALSE)
}

# `written` has the profiler's lines, which should be `count` stacks. The profiled expression was in `envir` and `srcfile`.
places_in <- function(written, count, envir, srcfile) {
  is_file <- startsWith(written, "#File ")
  files <- sub("^#File [0-9]+: ?", "", written[is_file])
  stacks <- written[!is_file][-1]
  # The expression has used the profiler itself.
  if (count == 0 || length(stacks) != count) return(unknown_places(count))
  distinct <- unique(stacks)
  places <- do.call(rbind, lapply(distinct, place_of, files, envir, srcfile))
  places[match(stacks, distinct), ]
}

users_function <- function(name, envir) {
  found <- if (nzchar(name)) get0(name, envir, mode = "function")
  if (!is.null(found) && !is.primitive(found) && !isNamespace(topenv(environment(found)))) found
}

# A stack has the functions' names in quotes, the innermost first. After each comes FILE#LINE of its call, if that is known.
place_of <- function(stack, files, envir, srcfile) {
  words <- regmatches(stack, gregexpr('"[^"]*"|[0-9]+#[0-9]+', stack))[[1]]
  is_line <- !startsWith(words, '"')
  words <- gsub('"', "", words, fixed = TRUE)
  end <- match("offblas_profile", words, nomatch = length(words) + 1)
  is_inside <- seq_along(words) < end
  is_users <- is_inside & !is_line & vapply(words, function(name) !is.null(users_function(name, envir)), NA)
  owner <- which(is_users)[1]
  at_line <- which(is_line & seq_along(words) <= min(owner, end + 1, na.rm = TRUE))[1]

  place <- unknown_places(1)
  place$`function` <- if (is.na(owner)) "(top level)" else words[owner]
  place$called <- called_name(words[seq_len(min(owner, at_line, end, na.rm = TRUE) - 1)])
  if (!is.na(at_line)) {
    numbers <- as.integer(strsplit(words[at_line], "#", fixed = TRUE)[[1]])
    if (!is.na(owner)) srcfile <- attr(attr(users_function(words[owner], envir), "srcref"), "srcfile")
    path <- files[numbers[1]]
    place$file <- if (nzchar(path)) basename(path) else "console"
    place$line <- numbers[2]
    place$source <- source_line(path, numbers[2], srcfile)
  }
  place
}

# The outermost of these functions, and the innermost unless that only does its work, as lm.fit does for lm.
called_name <- function(names) {
  names <- names[!startsWith(names, ".")]
  if (length(names) == 0) return("(an operator)")
  outer <- names[length(names)]
  inner <- sub("^La[.]|[.]default$", "", names[1])
  if (startsWith(inner, outer)) outer else paste(outer, ">", inner)
}

source_line <- function(path, line, srcfile) {
  lines <- if (identical(srcfile$filename, path)) {
    getSrcLines(srcfile, line, line)
  } else if (utils::file_test("-f", path)) {
    readLines(path, line, warn = FALSE)[line]
  }
  if (length(lines) != 1 || is.na(lines)) return("")
  substr(trimws(iconv(lines, to = "UTF-8", sub = "byte")), 1, longest_source)
}
