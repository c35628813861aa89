#!/bin/bash
# Times `pairsum bench` on 1, 2, 4, ... ranks up to the whole allocation, and prints the speed-ups.
# It takes the options of `bench`, and leaves each run's JSON in pairsum-JOB-scaling/.
#
#   sbatch --nodes=8 jobs/scaling.sbatch --points 2000000 --precision f32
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

[[ ${1:-} != bench ]] || shift
value_of --points "$@" >/dev/null || set -- "$@" --points 1000000
results=pairsum-$SLURM_JOB_ID-scaling
mkdir -p "$results"
per_node=$(((tasks + SLURM_JOB_NUM_NODES - 1) / SLURM_JOB_NUM_NODES))
counts=()
for ((ranks = 1; ranks < tasks; ranks *= 2)); do counts+=("$ranks"); done
counts+=("$tasks")

for ranks in "${counts[@]}"; do
  [[ ! -e $results/$ranks.json ]] || continue
  [[ ! -e $PAIRSUM_STOP_FILE ]] || requeue "The finished runs are in $results."
  srun_options=(--nodes="$(((ranks + per_node - 1) / per_node))"
    --ntasks-per-node="$((ranks < per_node ? ranks : per_node))")
  launch "$ranks" bench "$@" --json >"$results/running"
  mv "$results/running" "$results/$ranks.json"
done

for ranks in "${counts[@]}"; do
  echo "$ranks $(grep -oP '"seconds_per_run": *\K[^,} ]+' "$results/$ranks.json")"
done | LC_ALL=C awk '
  BEGIN { printf "%6s %14s %9s %11s\n", "ranks", "seconds a run", "speed-up", "efficiency" }
  NR == 1 { alone = $2 }
  { printf "%6d %14.6f %9.2f %10.0f%%\n", $1, $2, alone / $2, 100 * alone / $2 / $1 }'
