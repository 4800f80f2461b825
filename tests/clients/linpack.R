# Saves what R's LINPACK routines make of seeded matrices, or compares that with what is saved.
# Its arguments are the library from tests/programs/linpack_user.c, and the file for the results.
dyn.load(commandArgs(TRUE)[1])
set.seed(1)
linpack <- function(routine, ...) .Fortran(paste0("call_", routine), ..., NAOK = TRUE)
# With rows of padding, and a lower triangle that must be neither read nor written.
stored <- function(a, keep = upper.tri(a, diag = TRUE)) rbind(ifelse(keep, a, 7777), 7777, 7777)
definite <- function(n) crossprod(matrix(rnorm(2 * n * n), 2 * n)) / n
changed <- function(a, row, col, value) `[<-`(a, row, col, value)

n <- 260L
ld <- n + 2L
good <- definite(n)
matrices <- list(
  good = good,
  scaled = good * tcrossprod(2^runif(n, -20, 20)),
  indefinite = changed(good, 200, 200, -1),
  # Its product is exact on either side, since the results depend on its last bits.
  singular = tcrossprod(matrix(round(9 * rnorm(n * 150)), n)),
  missing = changed(good, 3, 90, NA),
  infinite = changed(good, 5, 5, Inf)
)
results <- list()
for (kind in names(matrices)) {
  a <- stored(matrices[[kind]])
  results[[kind]] <- list(
    linpack("dpofa", a, ld, n, info = 99L),
    linpack("dpoco", a, ld, n, rcond = 0, z = double(n), info = 99L),
    # The fourth is its workspace.
    linpack("dchdc", a, ld, n, double(n), jpvt = rep(5L, n), 0L, info = 99L)[-4],
    linpack("dchdc", a, ld, n, double(n), jpvt = integer(n), 1L, info = 99L)[-4]
  )
}
results$frozen <- linpack("dchdc", stored(good), ld, n, double(n), jpvt = rep(c(0L, 1L, 0L, -1L), n / 4), 1L, 99L)[-4]
results$inverses <- lapply(c(1L, 10L, 11L), function(job) linpack("dpodi", stored(chol(good * 50)), ld, n, c(7, 7), job))

n <- 1100L
r <- matrix(rnorm(n * n) / n, n) + diag(runif(n, 1, 2))
b <- rnorm(n)
for (job in c(0L, 1L, 10L, 11L)) {
  keep <- if (job %% 10 == 0) lower.tri(r, diag = TRUE) else upper.tri(r, diag = TRUE)
  triangles <- list(r, changed(r, 700, 700, 0), changed(changed(r, 2, 900, NaN), 900, 2, NaN))
  results[[paste("dtrsl", job)]] <- lapply(triangles, function(t) linpack("dtrsl", stored(t, keep), n + 2L, n, b, job, 99L)[-1])
}
results$dposl <- linpack("dposl", stored(r), n + 2L, n, b)[-1]

qr_of <- function(x, job, marks = integer(ncol(x))) {
  linpack("dqrdc", stored(x, row(x) > 0), nrow(x) + 2L, nrow(x), ncol(x), rep(7, ncol(x)), marks, double(ncol(x)), job)[-7]
}
x <- matrix(rnorm(300 * 200), 300)
reduced <- changed(x, 2:300, 1, 0)
results$qr <- lapply(list(x, t(x), x[1:200, ], reduced, changed(x, 1, 1, -0)), qr_of, 0L)
results$pivoted <- lapply(list(x, t(x), x[1:200, ], cbind(x, x[, 1:2]), changed(x, 9, 9, NaN)), qr_of, 1L)
results$marked <- lapply(c(1L, -1L), function(mark) qr_of(x, 1L, replace(integer(200), c(7, 50), mark)))

# Each number beside the largest in its own column, since the matrices' columns differ in scale.
same <- function(found, saved) {
  if (is.list(saved)) return(all(mapply(same, found, saved)))
  if (is.integer(saved)) return(identical(found, saved))
  is_computed <- is.finite(saved) & saved != 7777
  sizes <- abs(as.matrix(ifelse(is_computed, saved, 0)))
  allowed <- 1e-9 * apply(sizes, 2, max)[col(sizes)]
  identical(found[!is_computed], saved[!is_computed]) && all((abs(found - saved) <= allowed)[is_computed])
}
path <- commandArgs(TRUE)[2]
if (!file.exists(path)) saveRDS(results, path, compress = FALSE)
wrong <- names(which(!mapply(same, results, readRDS(path))))
cat(if (length(wrong)) wrong else "right", fill = TRUE)
