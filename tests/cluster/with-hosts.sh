#!/bin/bash
# with-hosts.sh COMMAND... runs the command on a host `head`, bridged to the hosts n1 and n2. Each
# has its own network, name and /dev/shm. No traffic leaves these namespaces, and every process in
# them ends with the command. It needs root.
set -euo pipefail

if [[ $1 != --inside ]]; then
  HOSTS_DIR=$(mktemp -d -t pairsum-hosts.XXXXXX)
  export HOSTS_DIR
  trap 'rm -rf "$HOSTS_DIR"' EXIT
  # Whatever cluster these tests were started on is none of their business.
  unset "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}" "${!PMIX_@}"
  unshare --net --uts --mount --pid --fork --kill-child "$0" --inside "$@"
  exit
fi
shift

# The old /proc still knows this process by its ID outside, which lets others enter these hosts.
read -r outer_pid _ </proc/self/stat
echo "$outer_pid" >"$HOSTS_DIR/head.pid"
mount -t proc proc /proc

printf '%s\n' '127.0.0.1 localhost' '10.77.0.254 head' '10.77.0.1 n1' '10.77.0.2 n2' \
  >"$HOSTS_DIR/hosts"
mount --bind "$HOSTS_DIR/hosts" /etc/hosts
hostname head
ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.254/24 dev switch
ip link set switch up

for i in 1 2; do
  unshare --net --uts --mount sleep infinity &
  holder=$!
  echo "$holder" >"$HOSTS_DIR/n$i.pid"
  until [[ $(<"/proc/$holder/comm") == sleep ]]; do sleep 0.02; done
  ip link add "to-n$i" type veth peer name eth0 netns "$holder"
  ip link set "to-n$i" master switch up
  nsenter --target "$holder" --net --uts --mount sh -ec "
    hostname n$i
    mount -t tmpfs tmpfs /dev/shm
    ip link set lo up
    ip address add 10.77.0.$i/24 dev eth0
    ip link set eth0 up"
done
"$@"
