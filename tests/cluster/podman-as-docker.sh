#!/bin/bash
# Podman as Docker, for container.sh. It adds what a machine without GPUs or a daemon needs.
set -euo pipefail
verb=$1
shift
cuda=${PAIRSUM_IMAGE_CUDA:-}
options=()
if [[ $verb != save && -n $cuda ]]; then options+=(--volume "$cuda:$cuda:ro"); fi
case $verb in
  build)
    [[ -n $cuda ]] || options+=(--build-arg PAIRSUM_CUDA=OFF)
    options+=(--isolation chroot --pull=never --layers=false --volume "$PAIRSUM_IMAGE_CCACHE:/ccache"
      --build-arg JOBS="${PAIRSUM_JOBS:-$(nproc)}")
    ;;
  run)
    # This machine may have fewer cores than ranks, and may not raise its own limits.
    options+=(--pull=never --network none --env PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
      --ulimit "nofile=$(ulimit -Hn)" --ulimit nproc=4096
      --env 'OMPI_*')
    locked=$(ulimit -Hl)
    [[ $locked == unlimited ]] || set -- "${@/#memlock=-1/memlock=$((locked * 1024))}"
    ;;
esac
exec podman --runtime runc "$verb" "${options[@]}" "$@"
