#!/bin/bash
# pairsum on several nodes, with one rank for each GPU.
#
#   sbatch --nodes=8 jobs/multi-node.sbatch matvec X.npy --alpha alpha.npy -o y.npy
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

run_pairsum "$@"
