\name{offblas_command}
\alias{offblas_command}
\title{Run the offblas Command}
\description{
Runs the \command{offblas} command that this package carries. \code{offblas_command("doctor")} checks the GPU and its
libraries, \code{offblas_command("calibrate")} measures this machine, and \code{offblas_command("help")} lists the rest.
}
\usage{
offblas_command(...)
}
\arguments{
  \item{...}{The command's arguments, one word to each string.}
}
\details{
The command is the file \code{system.file("bin", "offblas", package = "offblas")}. It also runs from a shell.
}
\value{
The command's exit status, invisibly. It is zero for success.
}
\examples{
offblas_command("explain", "solve", 4000, "--profile", "4090")
}
