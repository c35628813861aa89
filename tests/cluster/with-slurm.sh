#!/bin/bash
# with-hosts.sh with-slurm.sh COMMAND... runs the command with a SLURM of its own: a controller on
# `head`, and the nodes n1 and n2 with 32 CPUs and 8 placeholder GPUs each.
set -euo pipefail
PATH=$PATH:/usr/sbin
home=${HOSTS_DIR:?run this inside with-hosts.sh}/slurm
export SLURM_CONF=$home/slurm.conf
chmod 755 "$HOSTS_DIR"
mkdir -p "$home"/{state,dev} "$home"/{spool,tmp}/{n1,n2}

for i in {0..7}; do mknod "$home/dev/gpu$i" c 1 3; done
echo "Name=gpu File=$home/dev/gpu[0-7]" >"$home/gres.conf"
# A requeued job waits for its credentials to expire.
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$home/munge.socket,cred_expire=5
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool/%n
TmpFS=$home/tmp/%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MailProg=/bin/true
GresTypes=gpu
NodeName=n[1-2] CPUs=32 RealMemory=8000 Gres=gpu:8
PartitionName=gpu Nodes=n[1-2] Default=YES State=UP
CONF

await() {
  for _ in {1..200}; do
    if "$@"; then return; fi
    sleep 0.1
  done
  tail -n 15 "$home"/*.log >&2
  return 1
}
both_idle() { [[ $(timeout 3 sinfo --noheader --Node --format=%t 2>/dev/null | grep -cx idle) == 2 ]]; }

mungekey --create --keyfile="$home/munge.key"
munged --foreground --key-file="$home/munge.key" --socket="$home/munge.socket" \
  --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" >"$home/munge.log" 2>&1 &
await test -S "$home/munge.socket"
slurmctld -D -c >"$home/controller.log" 2>&1 &
for node in n1 n2; do
  nsenter --target "$(<"$HOSTS_DIR/$node.pid")" --net --uts --mount \
    slurmd -D -N "$node" >"$home/$node.log" 2>&1 &
done
await both_idle
"$@"
