\name{offblas_profile}
\alias{offblas_profile}
\alias{print.offblas_profile}
\title{Where Your Own Lines Ran, and Why}
\description{
  Evaluates an expression, and lists the functions and lines of yours that led to large linear algebra.
}
\usage{
offblas_profile(expr)

\method{print}{offblas_profile}(x, by = c("line", "routine"), ...)
}
\arguments{
  \item{expr}{The code to run. Its assignments take effect as usual.}
  \item{x}{A profile.}
  \item{by}{Whether each row is one of your lines, or a BLAS or LAPACK routine.}
  \item{...}{Not used.}
}
\details{
  Lines are known where R keeps the source, as it does in an interactive session. The calls of workers are listed by
  their routine, and their seconds are added up.

  It uses R's own profiler, so it ends a run of \code{\link[utils]{Rprof}}.
}
\value{
  A data frame, with a row for each place, routine and reason:
  \item{function, file, line, source}{The place in your code.}
  \item{called}{The function that it called there, and after a \code{>} the innermost one that this led to.}
  \item{routine, reason}{As in the trace. The calls that a routine makes count as its own.}
  \item{in_workers}{Whether another process made the calls.}
  \item{calls, cpu_seconds, gpu_seconds}{Their number, and their time on each side.}
  \item{lost_seconds}{What the GPU would have saved, by estimate, but for that reason.}
}
\examples{
if (offblas_loaded() && capabilities("Rprof")) {
  a <- matrix(rnorm(300^2), 300)
  profile <- offblas_profile(values <- svd(a)$d)
  print(profile)
  print(profile, by = "routine")
}
}
