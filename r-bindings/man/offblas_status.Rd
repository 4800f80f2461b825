\name{offblas_status}
\alias{offblas_status}
\alias{offblas_loaded}
\title{Whether offblas Is Loaded, and Its State}
\description{
  \code{offblas_loaded} says whether this session has the offblas library, and \code{offblas_status} describes it.
  \code{\link{offblas_enable}} says how the library is found.
}
\usage{
offblas_loaded()
offblas_status()
}
\value{
  \code{offblas_loaded} returns \code{TRUE} or \code{FALSE}.

  \code{offblas_status} returns a named character vector with the library's \code{version}, \code{role}
  (\code{"preload"} or \code{"system"}), \code{mode}, \code{gpu}, \code{profile}, \code{config}, \code{enabled},
  \code{idle} and \code{layers}. \code{idle} says what has kept calls from the GPU, with the remedy. It does not start the GPU.
}
\examples{
if (offblas_loaded()) offblas_status()
}
