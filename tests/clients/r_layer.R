# Saves the values, warnings and errors of what the layer computes, or compares them with those that were saved.
set.seed(1)
outcome <- function(expr) {
  warned <- character()
  note <- function(w) {
    warned <<- c(warned, conditionMessage(w), deparse(conditionCall(w)))
    invokeRestart("muffleWarning")
  }
  list(value = withCallingHandlers(tryCatch(expr, error = conditionMessage), warning = note), warned = warned)
}
random <- function(rows, cols) matrix(rnorm(rows * cols), rows)
with_names <- function(x, ...) `dimnames<-`(x, list(...))
set <- function(x, at, value) `[<-`(x, at, value)

n <- 800
a <- random(n, n)
tall <- random(3000, 100)
named <- with_names(tall, case = seq_len(3000), item = paste0("v", 1:100))
half_named <- with_names(tall, NULL, paste0("v", 1:100))
dependent <- structure(cbind(named, named[, 2], 1), assign = 1:102)
response <- setNames(rnorm(3000), 1:3000)
points <- with_names(tall[1:531, 1:7], paste0("p", 1:531), NULL)
"%*%.odd" <- function(x, y) "dispatched"
cases <- expression(
  a %*% a, a %*% a[, 1], a[1, ] %*% a, a[1, , drop = FALSE] %*% a, crossprod(a, a[, 1]), crossprod(a[, 1], a),
  tcrossprod(a), crossprod(named), tcrossprod(t(named)), crossprod(with_names(tall, 1:3000, NULL)),
  crossprod(named, half_named), crossprod(tall, named), t(named) %*% tall, tcrossprod(t(half_named), t(named)),
  named %*% c(a = 1, 2:100), tcrossprod(a, a[1, , drop = FALSE]), tcrossprod(a[1, ], a), c(tall) %*% c(tall),
  set(a, 7, NA) %*% (0 * a[, 1:2]), crossprod(set(tall, 9, NaN)), a %*% set(a[, 1], 3, Inf), (a * 1e300) %*% (a[, 1:2] * 1e300),
  a %*% tall, a %*% NULL, a %*% 1:3, (a > 0) %*% a[, 1:2], a %*% (1i * a[, 1]), a[, 0] %*% a[0, ],
  structure(a, class = "odd") %*% a[, 1], crossprod(y = a[, 1:2], x = a), array(a, c(n, n, 1)) %*% a[, 1],
  local({
    old <- options(matprod = "internal")
    on.exit(options(old))
    a %*% a[, 1:2]
  }),
  solve(a + diag(n) * 60), solve(set(a, 1:n, 0)), solve(a %*% diag(10^-seq(0, 20, length.out = n))), rcond(a + diag(n) * 60),
  norm(a, "O"), norm(a, "I"), norm(set(a, 5, NA), "O"), chol(crossprod(a) + diag(n)), eigen(a + t(a), only.values = TRUE)$values,
  cov(named), var(half_named), cor(named), cor(named, tall[, 1:9]), cov(tall[, 1:9], named), cov(as.data.frame(tall)),
  cov(tall + 1e9), cor(tall * 1e-3 + 1e8), cov(tall * 1e200), cor(tall * 1e200), cor(tall * 1e-200), cov(tall > 0),
  cov(matrix(rpois(3e5, 3), 3000)), cor(cbind(tall, 0.1)), cor(cbind(tall, 0.1), tall), cov(cbind(tall, 1e9 / 3)),
  cor(cbind(tall, 1), use = "pairwise"), cor(tall, use = "pairwise"), cor(tall, method = "spearman"),
  cor(tall[1:30, 1:9], method = "kendall"), cov(set(tall, 5, NA)), cov(set(tall, 5, NA), use = "complete"),
  cov(set(tall, 5, NA), use = "all.obs"), cor(set(tall, 5, Inf)), cov(tall, a), cov(tall[1, , drop = FALSE]),
  var(tall[, 1]), cov(tall, tall[, 1]), cov(tall[, 1, drop = FALSE], tall), cov(tall[, 0]), max(abs(cor(cbind(tall, -tall)))),
  .lm.fit(named, response), .lm.fit(tall, named[, 1:3] + response), .lm.fit(tall, cbind(response)), .lm.fit(tall, 1:3000),
  .lm.fit(dependent, response)[c("coefficients", "residuals", "rank", "pivot", "tol", "pivoted")], .lm.fit(0 * tall, response),
  .lm.fit(set(tall, 5, NA), response), .lm.fit(tall, set(response, 5, Inf)), .lm.fit(tall, response[-1]), .lm.fit(c(tall), response),
  coef(lm(response ~ dependent)), coef(glm(response > 0 ~ tall, binomial)), response
)
# These must be R's to the last bit.
exact <- expression(
  t(tall), t(named), t(half_named), t(dependent), t(set(tall, 1:3, c(NA, NaN, Inf))), t(c(tall)), t(tall > 0), t(a[, 0]),
  t(structure(tall, class = "odd")), t(`attr<-`(tall, "dimnames", list(x = NULL, y = NULL))), t(array(a, c(n, n, 1))),
  t(`dim<-`(tall, c(x = 3000, y = 100))), aperm(`dim<-`(tall, c(x = 3000, y = 100))), aperm(named), aperm(dependent, 2:1),
  aperm(named, 1:2), aperm(named, resize = FALSE), aperm(named, c("item", "case")), aperm(tall, c(2L, 2L)), sweep(named, 2, 1:100),
  diag(n), diag(response[1:n]), diag(c(2, NA, -0), 900, 700), diag(1:3 / 7, 700.9, 900L), diag(1:n), diag(1i, n), diag(numeric(), n),
  diag(1, n, NA), diag(1, n, -n), diag(1, n, 3e9), diag(1, n, 0), diag(1, "800"), diag(1, n, NaN),
  dist(points), dist(points, "manhattan", diag = TRUE), dist(points, "maximum", upper = TRUE), dist(points, "canberra"),
  dist(points, "minkowski", p = 3), dist(points > 0), dist(matrix(rpois(3717, 3), 531)), dist(t(a[, 1:40])), dist(tall[1:1100, 1]), dist(tall[1:2, ]),
  dist(set(points, 5, NA)), dist(set(points, 5:6, Inf)), dist(points * 1e200), dist(points[1, , drop = FALSE]), dist(points[, 0])
)
is_exact <- rep(c(FALSE, TRUE), c(length(cases), length(exact)))
cases <- c(cases, exact)
found <- lapply(cases, function(case) outcome(eval(case)))

file <- commandArgs(TRUE)
if (!file.exists(file)) {
  saveRDS(found, file, compress = FALSE)
  quit()
}
agrees <- function(ours, theirs, is_exact) {
  if (is_exact) return(identical(ours, theirs, attrib.as.set = FALSE))
  x <- ours$value
  y <- theirs$value
  if (is.character(x)) x <- sub("= .*", "", x)
  if (is.character(y)) y <- sub("= .*", "", y)
  identical(ours$warned, theirs$warned) && identical(attributes(x), attributes(y)) && identical(is.na(x), is.na(y)) &&
    identical(is.nan(c(unlist(x))), is.nan(c(unlist(y)))) && (!is.list(y) || identical(lapply(x, typeof), lapply(y, typeof))) &&
    isTRUE(all.equal(x, y, tolerance = 1e-12)) &&
    (!is.matrix(y) || !identical(unname(y), t(unname(y))) || isTRUE(all.equal(unname(x), t(unname(x)), tolerance = 1e-15)))
}
writeLines(c(as.character(cases[!mapply(agrees, found, readRDS(file), is_exact)]), "compared"))
