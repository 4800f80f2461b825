\name{offblas_enable}
\alias{offblas_enable}
\alias{offblas_disable}
\title{Switch offblas On or Off}
\description{
\code{offblas_enable} loads the offblas library if the session lacks it, and routes R's linear algebra through it.
Loading this package calls it. \code{offblas_disable} sends every call straight to R's own routines again.
}
\usage{
offblas_enable(...)
offblas_disable()
}
\arguments{
  \item{...}{Settings by their keywords, such as \code{gpu_start = "eager"}. They hold from now on, also in new workers,
    until \code{offblas_disable}.}
}
\details{
The library is the one that this package carries, unless \code{options(offblas.library = )} names another file.

Workers that are started afterwards, such as those of \code{parallel::makeCluster}, inherit the library through the
variable \env{LD_PRELOAD}. \code{offblas_disable} puts that variable back as it was. Workers that are running already
stay without it, and a warning says so.
}
\value{
Both return \code{NULL}, invisibly. \code{offblas_enable} stops with an error if it cannot load the library,
or if a setting is wrong or can no longer change.
}
\examples{
if (offblas_loaded()) {
  offblas_disable()
  print(offblas_status()[["enabled"]])
  offblas_enable()
}
}
