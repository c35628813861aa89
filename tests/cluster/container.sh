#!/bin/bash
# Runs the manual's lines for Docker and Apptainer on CPUs, and the main job from that image under
# mpirun and srun on two hosts. Podman stands in for Docker, and a Debian base made here for NVIDIA's.
#
#   tests/cluster/container.sh [FOLDER]    keeps the bases and compiled objects in FOLDER
#
# The base has the two traps of NVIDIA's images: dpkg diverts the loader, and a profiler's package
# holds a second libstdc++. The GPU back end is built in if CUDA_HOME (by default /usr/local/cuda)
# holds both the CUDA Toolkit and NCCL; that folder is mounted, not copied.
#
# It compiles the project again, so CTest leaves it out. It needs root, mmdebstrap, buildah, podman,
# runc, apptainer, what the other cluster tests need, and a python3 with pytest and NumPy. The
# image's Open MPI is that of PAIRSUM_SUITE (by default Debian 13), which must suit this machine's.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..

for tool in mmdebstrap buildah podman runc apptainer; do
  command -v "$tool" >/dev/null || { echo "SKIPPED: $tool is not installed" && exit 77; }
done
((EUID == 0)) || { echo "SKIPPED: making the base image and the hosts needs root" && exit 77; }

if (($#)); then
  mkdir -p "$1"
  work=$(realpath "$1")
else
  work=$(mktemp -d -t pairsum-container.XXXXXX)
  trap 'rm -rf "$work"' EXIT
fi
printf '[storage]\ndriver="vfs"\ngraphroot="%s"\nrunroot="%s"\n' "$work"/{storage,run} >"$work/storage.conf"
export CONTAINERS_STORAGE_CONF=$work/storage.conf APPTAINER_CACHEDIR=$work/cache
export PAIRSUM_IMAGE_CCACHE=$work/ccache
mkdir -p "$work"/{bin,ccache}

cuda=$(realpath -m "${CUDA_HOME:-/usr/local/cuda}")
if [[ -x $cuda/bin/nvcc && -e $cuda/include/nccl.h ]]; then
  export APPTAINER_BIND=$cuda PAIRSUM_IMAGE_CUDA=$cuda
fi

default_of() { sed -n "s/^ARG $1=//p" "$root/docker/Dockerfile"; }

make_base() {
  local container
  [[ -e $work/base.tar ]] ||
    mmdebstrap --variant=apt --include=ccache "${PAIRSUM_SUITE:-trixie}" "$work/base.tar"
  container=$(buildah from scratch)
  buildah add "$container" "$work/base.tar" /
  buildah config --env "CUDA_HOME=$cuda" --env "NCCL_ROOT=$cuda" --env CUDAARCHS=90 \
    --env CCACHE_DIR=/ccache \
    --env CMAKE_CXX_COMPILER_LAUNCHER=ccache --env CMAKE_CUDA_COMPILER_LAUNCHER=ccache \
    --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$container"
  buildah commit "$container" "$(default_of RUNTIME_IMAGE)"
  # The build trusts what this machine trusts, for networks with a certificate authority of their own.
  buildah add "$container" /etc/ssl/certs/ca-certificates.crt /etc/ssl/outside.crt
  buildah config --env PIP_CERT=/etc/ssl/outside.crt "$container"
  # Only the build's base has the profiler, and no apt source offers it.
  buildah run --isolation chroot "$container" bash -ec '
    mkdir -p /tmp/profiler/{DEBIAN,opt/profiler}
    cp -L /usr/lib/*/libstdc++.so.6 /tmp/profiler/opt/profiler/
    printf "%s\n" "Package: profiler" "Version: 1" "Architecture: all" "Maintainer: pairsum" \
      "Description: a second libstdc++" >/tmp/profiler/DEBIAN/control
    dpkg-deb --build /tmp/profiler && dpkg --install /tmp/profiler.deb'
  buildah commit --rm "$container" "$(default_of BUILD_IMAGE)"
}
buildah inspect --type image "$(default_of BUILD_IMAGE)" >/dev/null 2>&1 || make_base

ln -sf "$here/podman-as-docker.sh" "$work/bin/docker"
PATH=$work/bin:$PATH python3 -m pytest -v -rs -p no:cacheprovider "$here/image_checks.py"
