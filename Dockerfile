# A base image in which R, NumPy and every other user of BLAS go through offblas. See docs/containers.md.
#
#   docker build -t offblas .
#   docker build -t offblas:r --target r .
#   docker build -t offblas:python --target python .
#   docker build -t offblas:rocker --target r --build-arg BASE=rocker/r-ver --build-arg CUDA=13 .

# Any Debian or Ubuntu image, such as NVIDIA's or rocker's.
ARG BASE=nvidia/cuda:13.0.2-runtime-ubuntu24.04
# A Debian or Ubuntu image with Rust. One without takes the packages of a release from dist/.
ARG BUILDER=rust:1-bookworm

FROM ${BUILDER} AS packages
WORKDIR /src
COPY . .
RUN if command -v cargo; then \
      scripts/install-packages make && make deb wheel r-package ARCH="$(dpkg --print-architecture)" DIST=/dist; \
    elif [ -d dist ]; then cp -r dist /dist; \
    else echo "BUILDER has no Rust, so put a release's files in dist/" >&2; exit 1; fi

FROM ${BASE} AS base
COPY --from=packages /dist /tmp/dist
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      /tmp/dist/offblas_*_"$(dpkg --print-architecture)".deb \
 && offblas-select on \
 && rm -rf /tmp/dist /var/lib/apt/lists/*
# For a BASE without cuBLAS and cuSOLVER, the major version of CUDA to install.
ARG CUDA=
RUN if [ -n "$CUDA" ]; then \
      apt-get update \
      && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-pip \
      && XDG_DATA_HOME=/usr/local/share offblas cuda install --release "$CUDA" --yes \
      && rm -rf /var/lib/apt/lists/*; \
    fi
# NVIDIA's runtime mounts the driver's libcuda only for "compute".
ENV NVIDIA_DRIVER_CAPABILITIES=${NVIDIA_DRIVER_CAPABILITIES:-compute,utility}
# The system library serves what starts with a clean environment, such as RStudio Server's sessions.
# The preload adds the NumPy and SciPy wheels, and R's lm() and qr().
ENV LD_PRELOAD=/usr/lib/offblas/liboffblas.so
# Large arrays on huge pages take far fewer page faults.
ENV OFFBLAS_HUGE_PAGES=${OFFBLAS_HUGE_PAGES:-on}
# OpenBLAS's idle threads would spin for a tenth of a second, on cores that the other wheel's OpenBLAS needs.
ENV OPENBLAS_THREAD_TIMEOUT=${OPENBLAS_THREAD_TIMEOUT:-26}

FROM base AS r
COPY --from=packages /dist /tmp/dist
# rocker's images have an R of their own.
RUN if ! command -v R; then \
      apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends r-base-core; \
    fi \
 && R CMD INSTALL /tmp/dist/offblas_*.tar.gz \
 && rm -rf /tmp/dist /var/lib/apt/lists/*
CMD ["R"]

FROM base AS python
COPY --from=packages /dist /tmp/dist
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv \
 && python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir numpy scipy \
 && /opt/venv/bin/pip install --no-cache-dir --no-index --find-links /tmp/dist offblas \
 && rm -rf /tmp/dist /var/lib/apt/lists/*
ENV PATH=/opt/venv/bin:$PATH
CMD ["python"]

# The last stage is the default.
FROM base
