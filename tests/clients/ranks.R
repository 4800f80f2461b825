# Saves R's QR of seeded model matrices with aliased columns, or compares it with the saved one.
set.seed(1)
design <- function(rows, levels) {
  firm <- factor(sample(levels, rows, TRUE), seq_len(levels))
  x <- cbind(model.matrix(~firm), matrix(rnorm(rows * 4), rows))
  mix <- function(count) drop(x[, sample(ncol(x), count), drop = FALSE] %*% rnorm(count))
  kinds <- list(
    nested = function() model.matrix(~ factor(as.integer(firm) %% sample(2:5, 1)))[, -1],
    constant = function() rep(sample(c(0, 1, 7.3), 1), rows),
    duplicate = function() x[, sample(ncol(x), 1)],
    collinear = function() mix(3) * 10^runif(1, -6, 6),
    # On either side of the tolerance, and sometimes right at it.
    near = function() (function(v) v + sqrt(mean(v^2)) * rnorm(rows) * 10^runif(1, -12, -3))(mix(2))
  )
  for (kind in sample(kinds, sample(6, 1), TRUE)) {
    at <- sample(0:ncol(x), 1)
    x <- cbind(x[, seq_len(at), drop = FALSE], kind(), x[, at + seq_len(ncol(x) - at), drop = FALSE])
  }
  unname(if (runif(1) < 0.3) x * sqrt(runif(rows)) else x)
}
trial <- function(rows, levels) {
  x <- design(rows, levels)
  y <- rnorm(rows)
  fit <- .lm.fit(x, y, tol = sample(c(1e-7, 1e-7, 1e-11), 1))
  decomposition <- qr(x)
  least <- with(fit, min(abs(diag(qr))[seq_len(rank)] / sqrt(colSums(x^2))[pivot[seq_len(rank)]]))
  list(exact = list(fit[c("rank", "pivot")], decomposition[c("rank", "pivot")]), residuals = fit$residuals, least = least)
}
# Small ones, of which some are wide, and some that are large enough to be blocked on the CPU.
sizes <- rbind(cbind(sample(12:300, 200, TRUE), sample(6:30, 200, TRUE)), cbind(sample(900:1500, 12), 200))
results <- lapply(seq_len(nrow(sizes)), function(row) trial(sizes[row, 1], sizes[row, 2]))
file <- commandArgs(TRUE)[1]
if (file.exists(file)) {
  expected <- readRDS(file)
  for (index in seq_along(expected)) {
    found <- results[[index]]
    if (!identical(found$exact, expected[[index]]$exact)) stop("other ranks or pivots in trial ", index)
    if (max(abs(found$residuals - expected[[index]]$residuals)) > 1e-11 / found$least) stop("other residuals in trial ", index)
  }
  cat("right\n")
} else {
  saveRDS(results, file)
}
