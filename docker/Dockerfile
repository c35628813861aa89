# From the top of the checkout:  docker build -f docker/Dockerfile -t pairsum .
# docs/cluster.md says how to run it, and how to make Apptainer and Enroot images from it.

# Any pair of Debian 12 or Ubuntu 24.04 images, or newer. For GPUs both hold CUDA and NCCL.
ARG BUILD_IMAGE=docker.io/nvidia/cuda:13.0.2-devel-ubuntu24.04
ARG RUNTIME_IMAGE=docker.io/nvidia/cuda:13.0.2-runtime-ubuntu24.04

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY jobs/setup.sh jobs/
RUN PAIRSUM_SETUP=apt bash -ec 'source jobs/setup.sh; install_dependencies program'

COPY CMakeLists.txt ./
COPY cmake cmake
COPY include include
COPY src src
ARG PAIRSUM_CUDA=ON
ARG JOBS=8
RUN cmake -S . -B /build -G Ninja -DPAIRSUM_CUDA=${PAIRSUM_CUDA} \
    && cmake --build /build --parallel ${JOBS} --target pairsum_program \
    && strip /build/bin/pairsum

# The packages that hold the program's libraries. NVIDIA's stay as the base image pins them: apt
# would otherwise take the NCCL of another CUDA.
RUN objdump -p /build/bin/pairsum \
    | awk '$1 == "NEEDED" && $2 !~ /^lib(nccl|cublas|cuda)/ { print "*/" $2 }' \
    | xargs dpkg-query --search | cut -d: -f1 | grep -Ev '^lib(32|x32|c6-)' | sort -u >/packages

FROM ${RUNTIME_IMAGE}
COPY --from=build /packages /tmp/packages
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages \
        apt-get install --yes --no-install-recommends --no-upgrade openmpi-bin \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /tmp/packages \
    && useradd --uid 10001 --create-home pairsum
COPY --from=build /build/bin/pairsum /usr/local/bin/pairsum
RUN pairsum --version

# Ranks in separate containers cannot read each other's memory, nor the host's PMIx and MUNGE files.
ENV OMPI_MCA_btl_vader_single_copy_mechanism=none \
    PMIX_MCA_gds=hash \
    PMIX_MCA_psec=^munge \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /home/pairsum
# No entry point, since Pyxis may skip it: commands name `pairsum` or `mpirun` themselves.
ENTRYPOINT []
CMD ["pairsum", "--help"]
