# shellcheck shell=bash
# What the two shell programs check with.
set -euo pipefail
export LC_ALL=C

fail() {
  echo "${BASH_SOURCE[-1]##*/}, line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# exits STATUS COMMAND... runs the command, and keeps what it printed in the files out and err.
exits() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "status $status instead of $1: $(cat err)"
}

# contains FILE TEXT...
contains() {
  local text
  for text in "${@:2}"; do grep -qF -- "$text" "$1" || fail "no '$text' in: $(cat "$1")"; done
}

# same FOUND EXPECTED compares lists of words. Numbers may differ by $tolerance of their size.
same() {
  awk -v tolerance="${tolerance:-1e-10}" 'BEGIN {
    count = split(ARGV[1], found, /[ ,\t\n]+/)
    if (count != split(ARGV[2], expected, /[ ,\t\n]+/)) exit 1
    for (i = 1; i <= count; i++) {
      if (found[i] "" == expected[i] "") continue
      if (found[i] !~ /^-?[0-9]/ || expected[i] !~ /^-?[0-9]/) exit 1
      if ((found[i] - expected[i]) ^ 2 > (tolerance * expected[i]) ^ 2) exit 1
    }
  }' "$1" "$2" || fail "found '$1' instead of '$2'"
}
