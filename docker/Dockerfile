# From the top of the checkout:  docker build -f docker/Dockerfile -t pairsum .
# docs/cluster.md says how to run it, and how to make Apptainer and Enroot images from it.

# Any pair of Debian 12 or Ubuntu 24.04 images, or newer. For GPUs both hold CUDA and NCCL.
ARG BUILD_IMAGE=docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG RUNTIME_IMAGE=docker.io/nvidia/cuda:13.0.2-runtime-ubuntu24.04

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY jobs/setup.sh jobs/
RUN PAIRSUM_SETUP=apt bash -ec 'source jobs/setup.sh; install_dependencies program; apt_install dpkg-dev'

COPY CMakeLists.txt ./
COPY cmake cmake
COPY include include
COPY src src
ARG PAIRSUM_CUDA=ON
ARG JOBS=8
RUN cmake -S . -B /build -G Ninja -DPAIRSUM_CUDA=${PAIRSUM_CUDA} \
    && cmake --build /build --parallel ${JOBS} --target pairsum_program \
    && strip /build/bin/pairsum

# Debian's own tool names the packages of the libraries that the loader really finds. It insists on
# a debian/control.
WORKDIR /dependencies
RUN mkdir debian && touch debian/control \
    && dpkg-shlibdeps --ignore-missing-info -Tfound /build/bin/pairsum \
    && sed 's/^shlibs:Depends=//; s/, /\n/g' found >/packages

FROM ${RUNTIME_IMAGE}
COPY --from=build /packages /tmp/packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -d '\n' -a /tmp/packages \
        apt-get satisfy --yes --no-install-recommends openmpi-bin libopenblas0-pthread \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /tmp/packages \
    && useradd --uid 10001 --create-home pairsum
COPY --from=build /build/bin/pairsum /usr/local/bin/pairsum
RUN pairsum --version

# Ranks in separate containers cannot read each other's memory, nor the host's PMIx and MUNGE files.
# Open MPI 5's hierarchical collectives, which pairsum does not need, hang under Open MPI 4's mpirun.
ENV OMPI_MCA_coll=^han \
    OMPI_MCA_btl_vader_single_copy_mechanism=none \
    PMIX_MCA_gds=hash \
    PMIX_MCA_psec=^munge \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /home/pairsum
# No entry point, since Pyxis may skip it: commands name `pairsum` or `mpirun` themselves.
ENTRYPOINT []
CMD ["pairsum", "--help"]
