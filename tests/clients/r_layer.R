# Saves the values, warnings and errors of products and covariances, or compares them with those that were saved.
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
  var(tall[, 1]), cov(tall, tall[, 1]), cov(tall[, 1, drop = FALSE], tall), cov(tall[, 0]), max(abs(cor(cbind(tall, -tall))))
)
found <- lapply(cases, function(case) outcome(eval(case)))

file <- commandArgs(TRUE)
if (!file.exists(file)) {
  saveRDS(found, file, compress = FALSE)
  quit()
}
agrees <- function(ours, theirs) {
  x <- ours$value
  y <- theirs$value
  if (is.character(x)) x <- sub("= .*", "", x)
  if (is.character(y)) y <- sub("= .*", "", y)
  identical(ours$warned, theirs$warned) && identical(attributes(x), attributes(y)) && identical(is.na(x), is.na(y)) &&
    identical(is.nan(c(x)), is.nan(c(y))) && isTRUE(all.equal(x, y, tolerance = 1e-12)) &&
    (!is.matrix(y) || !identical(unname(y), t(unname(y))) || isTRUE(all.equal(unname(x), t(unname(x)), tolerance = 1e-15)))
}
writeLines(c(as.character(cases[!mapply(agrees, found, readRDS(file))]), "compared"))
