#!/usr/bin/env bash
# Uses every batch script of release 0.1.0 and every variable that steers them, in the current
# folder. Stand-ins for SLURM and Apptainer note their arguments, and run pairsum on one rank.
# shellcheck source=checks.sh
source "$(dirname "$0")/checks.sh"

mkdir bin
cat >bin/srun <<'END'
#!/usr/bin/env bash
echo "srun $*" >>calls
while [[ $1 == --* ]]; do shift; done
# The time limit is near: SLURM signals the batch script, which passes that on through a file.
if [[ -n ${SIGNAL_THE_SCRIPT:-} ]]; then
  kill -USR1 "$PPID"
  until [[ -e $PAIRSUM_STOP_FILE ]]; do sleep 0.01; done
fi
exec "$@"
END
cat >bin/apptainer <<'END'
#!/usr/bin/env bash
while [[ $1 != pairsum ]]; do shift; done
exec "$@"
END
cat >bin/scontrol <<'END'
#!/usr/bin/env bash
echo "scontrol $*" >>calls
END
chmod +x bin/*
ln -s "$(command -v pairsum)" bin/my-pairsum
export PATH=$PWD/bin:$PATH SLURM_JOB_ID=7 SLURM_NTASKS=1 SLURM_JOB_NUM_NODES=1
export PAIRSUM_BIN=my-pairsum PAIRSUM_BACKEND=cpu

# submit STATUS SCRIPT ARGUMENT... runs a copy of the script, as SLURM does.
submit() {
  rm -f calls y.csv
  cp "$PAIRSUM_HOME/jobs/$2.sbatch" copy
  exits "$1" bash copy "${@:3}"
}
check_result() { same "$(grep '[0-9]' y.csv)" '4 3 5'; }

printf '%s\n' 0 1 3 >line.csv
job=(matvec line.csv -o y.csv)
touch image

submit 0 single-node "${job[@]}" && check_result
contains calls --mpi=pmix 'my-pairsum matvec' '--backend cpu'
PAIRSUM_SRUN_MPI=pmi2 PAIRSUM_BACKEND=cuda submit 0 multi-node "${job[@]}" --backend cpu
check_result && contains calls --mpi=pmi2
PAIRSUM_BACKEND='' submit 2 single-node "${job[@]}" && contains calls '--backend cuda'
PAIRSUM_BIN=missing submit 2 single-node "${job[@]}" && contains err PAIRSUM_BIN

PAIRSUM_IMAGE=image submit 0 apptainer "${job[@]}" && check_result
contains calls 'apptainer exec' 'image pairsum matvec'
PAIRSUM_IMAGE=image PAIRSUM_MOUNTS=/data:/data submit 0 pyxis "${job[@]}" && check_result
contains calls "--container-image=$(realpath image)" ,/data:/data
submit 2 pyxis "${job[@]}" && contains err PAIRSUM_IMAGE

SIGNAL_THE_SCRIPT=1 submit 75 single-node "${job[@]}" && contains calls 'scontrol requeue 7'
SIGNAL_THE_SCRIPT=1 SLURM_RESTART_COUNT=1 PAIRSUM_MAX_REQUEUES=1 submit 75 single-node "${job[@]}"
! grep -q requeue calls || fail "it was requeued once too often"
[[ -s pairsum-7.checkpoint ]] || fail "there is no checkpoint"
SLURM_RESTART_COUNT=2 submit 0 single-node "${job[@]}" && check_result

submit 0 scaling --points 200 --dim 3 --runs 1 && contains out speed-up 100%
contains pairsum-7-scaling/1.json seconds_per_run

echo passed
