#!/bin/bash
# pairsum from an Enroot image, through the Pyxis plug-in of SLURM. PAIRSUM_MOUNTS adds folders
# besides the current one, as in /data:/data,/scratch:/scratch.
#
#   PAIRSUM_IMAGE=pairsum.sqsh sbatch jobs/pyxis.sbatch matvec X.npy -o y.npy
#
#SBATCH --job-name=pairsum
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=pairsum-%j.log
set -euo pipefail
trap 'signalled_early=1' USR1
# SLURM runs a copy of this script, and knows where the original is.
original=$(scontrol show job "$SLURM_JOB_ID" | grep -m1 -oP '^ *Command=\K.*?\.sbatch' || true)
# shellcheck source=batch.sh
source "${PAIRSUM_HOME:-$(dirname "$original")/..}/jobs/batch.sh"

[[ -e ${PAIRSUM_IMAGE:-} ]] || refuse "set PAIRSUM_IMAGE to an image file; see docs/cluster.md."
# Pyxis takes a name without a slash for one in a registry.
srun_options=(--container-image="$(realpath "$PAIRSUM_IMAGE")" --container-workdir="$PWD"
  --container-mounts="$PWD:$PWD${PAIRSUM_MOUNTS:+,$PAIRSUM_MOUNTS}")
if [[ $(value_of --backend "$@" || echo "$backend") == cpu ]]; then
  export NVIDIA_VISIBLE_DEVICES=void
else
  export NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
fi
program=(pairsum)
run_pairsum "$@"
