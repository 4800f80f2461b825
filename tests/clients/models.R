# Saves the results of R's QR, model fitting and decompositions, or compares them with saved ones.
set.seed(2)
rows <- 700
x <- matrix(rnorm(rows * 220), rows)
data <- data.frame(group = factor(sample(6, rows, TRUE)), weight = runif(rows))
data$x <- x
data$y <- drop(x %*% rnorm(220)) + rnorm(rows)
data$count <- rpois(rows, exp(x[, 1] / 3))
data$twin <- x[, 2] - 2 * x[, 5]
data$near <- data$twin + rnorm(rows, sd = 3e-7)

describe <- function(fit) {
  suppressWarnings(list(
    coef(summary(fit)), coef(fit), fit$rank, fit$qr$pivot, as.matrix(anova(fit)), residuals(fit),
    predict(fit, data[1:9, ], se.fit = TRUE), lm.influence(fit)
  ))
}
parts <- function(a) {
  decomposition <- qr(a)
  y <- matrix(sin(seq_len(40 * nrow(a))), nrow(a))
  helpers <- lapply(list(qr.coef, qr.qy, qr.qty, qr.resid, qr.fitted), function(f) f(decomposition, y))
  list(unclass(decomposition), qr.Q(decomposition), qr.coef(decomposition, a[, 1] + 1), helpers)
}
square <- x[1:220, ]
reduced <- square * upper.tri(square) / 30 + diag(220)
definite <- crossprod(x)
results <- list(
  tall = parts(x), square = parts(square), wide = parts(t(x)), reduced = parts(reduced),
  zero_column = parts(cbind(0, x)), one_row = parts(x[1, , drop = FALSE]),
  full_rank = describe(lm(y ~ group + x, data)),
  weighted = describe(lm(y ~ x, data, weights = weight)),
  collinear = describe(lm(y ~ x + twin + group, data)),
  nearly_collinear = describe(lm(y ~ x + near + group, data)),
  singleton = hatvalues(lm(y ~ x + I(seq_len(rows) == 5), data))[[5]] == 1,
  canonical = lapply(cancor(x[, 1:200], x[, 201:220] + data$y)[c("cor", "xcoef")], abs),
  missing = qr.coef(qr(x), cbind(NA, x[, 1:40])),
  semidefinite = suppressWarnings(attributes(chol(tcrossprod(x[1:300, ]), pivot = TRUE))[c("rank", "pivot")]),
  responses = coef(lm(cbind(y, count) ~ x, data)),
  wide_fit = lm.fit(t(x), x[1, ])[c("coefficients", "rank")],
  poisson = describe(glm(count ~ x + group, poisson, data)),
  aliased_poisson = describe(glm(count ~ x + twin, poisson, data)),
  rcond = c(rcond(square), rcond(square, "I")),
  solve = solve(definite), chol = chol(definite), inverse = chol2inv(chol(definite)), det = determinant(square),
  eigen = abs(eigen(definite)$vectors), general = sort(Mod(eigen(square)$values)), svd = lapply(svd(x), abs),
  pivoted = with(qr(x, LAPACK = TRUE), list(abs(diag(qr)), pivot)),
  singular = tryCatch(solve(cbind(0, square[, -1])), error = conditionMessage)
)
file <- commandArgs(TRUE)[1]
if (file.exists(file)) {
  expected <- readRDS(file)
  for (name in names(expected)) {
    verdict <- all.equal(results[[name]], expected[[name]], tolerance = 1e-8)
    if (!isTRUE(verdict)) stop(name, ": ", paste(verdict, collapse = "; "))
  }
  cat("right\n")
} else {
  saveRDS(results, file)
}
