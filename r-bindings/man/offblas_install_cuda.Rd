\name{offblas_install_cuda}
\alias{offblas_install_cuda}
\alias{offblas_remove_cuda}
\title{Install or Remove NVIDIA's Libraries, Without Root}
\description{
To use a GPU, offblas needs cuBLAS and cuSOLVER beside NVIDIA's driver. \code{offblas_install_cuda} has pip install
NVIDIA's own builds of them into your data folder. \code{offblas_remove_cuda} deletes them again.
}
\usage{
offblas_install_cuda(release = NULL, python = "python3", ask = interactive())
offblas_remove_cuda()
}
\arguments{
  \item{release}{The major version of CUDA, such as 13. The default is the newest that the driver and the GPU support.}
  \item{python}{The Python whose pip to use. Nothing is installed into that Python.}
  \item{ask}{Whether to wait for your consent, once the size has been stated.}
}
\details{
The download is about 1 GB. The folder is \file{~/.local/share/offblas/cuda}, or \file{offblas/cuda} under
\env{XDG_DATA_HOME}. If the installation is interrupted, nothing has changed, and you can start it again.
Restart R afterwards.
}
\value{
\code{offblas_install_cuda} returns whether it has installed them, and \code{offblas_remove_cuda} returns \code{NULL},
both invisibly. They stop with an error if they fail.
}
\examples{
\dontrun{
offblas_install_cuda()
offblas_remove_cuda()
}
}
