#!/usr/bin/env bash
# Runs the two set-up commands on the committed tree, in a minimal Debian that has no compiler and
# no CUDA. It needs root and mmdebstrap, and compiles everything, so CI leaves it out.
#
#   tests/bare_system.sh root [CTEST_ARGUMENT...]    as root: everything comes from apt
#   tests/bare_system.sh user [CTEST_ARGUMENT...]    with Python and no root: from conda-forge
#
# PAIRSUM_SUITE names the Debian release.
set -euo pipefail
[[ ${1:-} == root || ${1:-} == user ]] || { echo "usage: $0 root|user [CTEST_ARGUMENT...]" >&2 && exit 2; }
who=$1
shift
checkout=$(cd "$(dirname "$0")/.." && pwd)
tree=$(mktemp -d -t bare.XXXXXX)
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"

packages=ca-certificates
[[ $who == root ]] || packages+=,python3-venv
mmdebstrap --quiet --variant=minbase --include=$packages "${PAIRSUM_SUITE:-bookworm}" "$tree"
git clone --quiet --no-hardlinks "$checkout" "$tree/home/pairsum"
cp -L /etc/hosts /etc/resolv.conf "$tree/etc/"

# The tree trusts what this machine trusts, for networks with a certificate authority of their own.
cp /etc/ssl/certs/ca-certificates.crt "$tree/etc/ssl/outside.crt"
environment=(PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/home LANG=C.UTF-8 "PAIRSUM_JOBS=${PAIRSUM_JOBS:-}"
  {SSL_CERT_FILE,PIP_CERT,CURL_CA_BUNDLE,MAMBA_SSL_VERIFY}"=/etc/ssl/outside.crt")
identity=0:0
[[ $who == root ]] || identity=65534:65534
chown -R $identity "$tree/home"

# The mounts are private to the namespace, and end with it.
# shellcheck disable=SC2016
unshare --mount bash -ec '
  for folder in dev proc sys; do mount --rbind /$folder "$1/$folder"; done
  exec chroot --userspec="$2" "$1" "${@:3}"' - "$tree" $identity \
  env -i "${environment[@]}" bash -ec 'cd ~/pairsum; jobs/quickstart.sh; tests/run.sh "$@"' - "$@"
