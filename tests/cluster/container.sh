#!/bin/bash
# Builds docker/Dockerfile for CPUs on a Debian base made here, turns it into an Apptainer image
# with docker/pairsum.def, and runs the main job from it under mpirun and srun on two hosts.
#
#   tests/cluster/container.sh [FOLDER]    keeps the images in FOLDER, and reuses them from there
#
# It compiles the project again, so CTest leaves it out. It needs root, mmdebstrap, buildah,
# apptainer, what the other cluster tests need, and a python3 with pytest and NumPy. The image's
# Open MPI is Debian 12's, which must suit this machine's mpirun.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..

for tool in mmdebstrap buildah apptainer; do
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
images() { buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

if ! images inspect --type image localhost/base >/dev/null 2>&1; then
  mmdebstrap --variant=apt bookworm "$work/base.tar"
  container=$(images from scratch)
  images add "$container" "$work/base.tar" /
  images commit --rm "$container" localhost/base
fi

if [[ ! -e $work/pairsum.sif ]]; then
  images build --isolation chroot --pull-never --file "$root/docker/Dockerfile" \
    --build-arg BUILD_IMAGE=localhost/base --build-arg RUNTIME_IMAGE=localhost/base \
    --build-arg PAIRSUM_CUDA=OFF --build-arg JOBS="${PAIRSUM_JOBS:-$(nproc)}" \
    --tag localhost/pairsum "$root"
  user=$(images inspect --type image --format '{{.OCIv1.Config.User}}' localhost/pairsum)
  [[ $user =~ ^[1-9] ]] || { echo "the image runs as '$user', not as a plain user" && exit 1; }
  rm -f "$work/pairsum.tar"
  images push localhost/pairsum "docker-archive:$work/pairsum.tar"
  APPTAINER_CACHEDIR=$work/cache apptainer build --build-arg archive="$work/pairsum.tar" \
    "$work/pairsum.sif" "$root/docker/pairsum.def"
fi

PAIRSUM_IMAGE=$work/pairsum.sif python3 -m pytest -v -rs -p no:cacheprovider "$here/image_checks.py"
