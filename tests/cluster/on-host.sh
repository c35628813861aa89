#!/bin/sh
# on-host.sh HOST COMMAND... stands in for ssh inside with-hosts.sh, with as bare an environment.
host=$1
shift
exec nsenter --target "$(cat "$HOSTS_DIR/$host.pid")" --net --uts --mount \
  env -i PATH="$PATH" HOME="$HOME" HOSTS_DIR="$HOSTS_DIR" sh -c "$*"
