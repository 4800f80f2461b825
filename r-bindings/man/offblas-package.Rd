\name{offblas-package}
\alias{offblas}
\alias{offblas-package}
\docType{package}
\title{Linear Algebra on the GPU or the CPU, Whichever Is Faster}
\description{
\code{library(offblas)} switches offblas on for the rest of the session. From then on, large matrix products,
decompositions and model fits run on an NVIDIA GPU where that is faster, and on the CPU otherwise. Your code stays as
it is.
}
\details{
A GPU also needs NVIDIA's driver and libraries. \code{\link{offblas_install_cuda}} installs the libraries, and
\code{\link{offblas_command}("doctor")} checks the set-up. \code{\link{offblas_disable}} switches offblas off again.

\code{\link{offblas_status}} shows its state, \code{\link{offblas_counters}} shows where calls ran, and
\code{\link{offblas_explain}} says where one would run. \code{\link{with_offblas_mode}} chooses the side for one
expression, and \code{\link{offblas_benchmark}} compares the two on your machine.
}
\examples{
if (offblas_loaded()) {
  x <- matrix(rnorm(500 * 400), 500)
  e <- eigen(cov(x))
  print(offblas_counters())
}
}
\keyword{package}
