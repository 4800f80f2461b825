\name{offblas_explain}
\alias{offblas_explain}
\title{Where a Call Would Run, and Why}
\description{Asks the cost model about a call, as if the GPU had already started. The call is not made.}
\usage{
offblas_explain(routine, ..., profile = NULL)
}
\arguments{
  \item{routine}{A BLAS or LAPACK name such as \code{"dgemm"}, or an R function such as \code{"crossprod"}.}
  \item{...}{The dimensions in the routine's own order, or the rows and columns of a function's matrix, or one that stands for all.
    The routine's options may follow by name, as in \code{jobz = "N"}.}
  \item{profile}{A card such as \code{"RTX 4090"}, or a profile's file, to answer for in place of this machine.}
}
\value{
  A data frame with one row:
  \item{route}{\code{"cpu"} or \code{"gpu"}.}
  \item{reason}{As in the trace, such as \code{"gpu-faster"}.}
  \item{cpu_seconds, gpu_seconds}{The estimates. The second is \code{NA} where there is no GPU.}
  \item{crossover}{The largest dimension at which this shape moves to the GPU, or \code{NA} if it never does.}
}
\examples{
if (offblas_loaded()) offblas_explain("dgemm", 4000, 4000, 100)
}
