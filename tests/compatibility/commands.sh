#!/usr/bin/env bash
# Uses every command, flag, JSON key and exit status of release 0.1.0, in the current folder.
# Its arguments are a launcher for two ranks, and $PYTHON reads the JSON.
# shellcheck source=checks.sh
source "$(dirname "$0")/checks.sh"
two_ranks=("$@")

# Keeps the JSON in the file out as a line "KEY VALUE" for each value. A key within another is
# OUTER.INNER, and a list repeats its key.
flatten() {
  "$PYTHON" -IS -c '
import json
def show(key, value):
    if isinstance(value, dict):
        for name in value: show(f"{key}.{name}".lstrip("."), value[name])
    elif isinstance(value, list):
        for item in value: show(key, item)
    else:
        print(key, json.dumps(value))
show("", json.load(open("out")))' >flat || fail "no JSON in: $(cat out)"
}
json() { exits 0 pairsum "$@" --json && flatten; }
get() { sed -n "s/^$1 //p" flat; }
# is KEY=VALUES...
is() { for pair; do same "$(get "${pair%%=*}")" "${pair#*=}"; done; }
numbers() { for key; do grep -qE "^$key [0-9]" flat || fail "$key is no number"; done; }
texts() { for key; do grep -qE "^$key \"" flat || fail "$key is no text"; done; }

# product METRIC BANDWIDTH prints D·alpha for the points of X.csv.
product() {
  paste -d, X.csv alpha.csv | awk -F, -v metric="$1" -v h="${2:-1}" '
    { x[NR] = $1; y[NR] = $2; alpha[NR] = $3 }
    END {
      for (i = 1; i <= NR; i++) {
        sum = 0
        for (j = 1; j <= NR; j++) {
          r = sqrt((x[i] - x[j]) ^ 2 + (y[i] - y[j]) ^ 2)
          D["euclidean"] = r
          D["sqeuclidean"] = r * r
          lengths = sqrt((x[i] ^ 2 + y[i] ^ 2) * (x[j] ^ 2 + y[j] ^ 2))
          D["cosine"] = 1 - (x[i] * x[j] + y[i] * y[j]) / lengths
          D["manhattan"] = sqrt((x[i] - x[j]) ^ 2) + sqrt((y[i] - y[j]) ^ 2)
          D["gaussian"] = exp(-r * r / (2 * h * h))
          D["laplacian"] = exp(-r / h)
          s = sqrt(3) * r / h; D["matern32"] = (1 + s) * exp(-s)
          s = sqrt(5) * r / h; D["matern52"] = (1 + s + s * s / 3) * exp(-s)
          sum += D[metric] * alpha[j]
        }
        printf "%.17g\n", sum
      }
    }'
}
total_of() { awk '{ sum += $1 } END { printf "%.17g", sum }'; }
value() { awk "BEGIN { printf \"%.17g\", $1 }"; }
rows_of() { grep -E '[0-9]' "$1"; }

printf '%s\n' 1.5,2 3,0.25 7,4 2,9 0.5,6 >X.csv
printf '%s\n' 1 0.5 2 3 0.25 >alpha.csv
# Points on a line, whose statistics can be worked out by hand.
printf '%s\n' 0 1 3 >line.csv
printf '%s\n' 10 12 >far.csv
printf '%s\n' name,x,kind p,0,a q,1,a r,3,a s,10,b t,12,b >two.csv
{ cat two.csv && printf '%s\n' u,30,c v,34,c; } >three.csv
{ cat two.csv && echo w,99,; } >gap.csv

exits 0 pairsum --version && contains out 'pairsum 0.'
for help in --help -h help; do exits 0 pairsum "$help" && contains out matvec selftest; done
for command in matvec silhouette energy medoid bench devices selftest; do
  exits 0 pairsum "$command" --help && contains out "pairsum $command" --json
done
exits 0 pairsum help matvec && contains out --alpha
exits 0 pairsum matvec -h && contains out --alpha

# matvec, and the options and keys that all computing commands have.
json matvec X.csv --alpha alpha.csv -o y.csv --verify
same "$(rows_of y.csv)" "$(product euclidean)"
is total="$(product euclidean | total_of)" targets=5 columns=1 points=5 dim=2 ranks=1 \
  backend='"cpu"' precision='"f64"' metric='"euclidean"' bandwidth=null symmetry=true \
  distribution='"replicated"' resumed=false verify.passed=true verify.rows=5
texts version kernel
numbers seconds accumulator_floor verify.{worst_error,tolerance} \
  timings.{starting,reading,broadcast,preparing,computing,reduction,checkpoints} \
  timings.{computing_fastest,slowest_rank,fastest_rank}
for metric in euclidean sqeuclidean cosine manhattan; do
  exits 0 pairsum matvec X.csv --alpha alpha.csv --metric "$metric" --output y.tsv
  same "$(rows_of y.tsv)" "$(product "$metric")"
done
for metric in gaussian laplacian matern32 matern52; do
  exits 0 pairsum matvec X.csv --alpha=alpha.csv --metric="$metric" --bandwidth 2.5 -o=y.csv
  same "$(rows_of y.csv)" "$(product "$metric" 2.5)"
done
json matvec X.csv --alpha alpha.csv --metric gaussian
is total="$(product gaussian "$(get bandwidth)" | total_of)"
json matvec line.csv --metric sqeuclidean && is total=28 kernel='"low-rank"'
for kernel in direct gram; do
  json matvec X.csv --alpha alpha.csv --kernel "$kernel" --precision f32 --symmetry off \
    --distribution replicated --memory-limit 512M --backend cpu --timeout 100
  tolerance=1e-5 is total="$(product euclidean | total_of)" kernel="\"$kernel\"" \
    precision='"f32"' symmetry=false
done
json matvec line.csv --kernel auto --precision auto --symmetry on --distribution auto \
  --backend auto --share-gpu
is total=12
PAIRSUM_EXPECT_RANKS=2 exits 0 "${two_ranks[@]}" pairsum matvec line.csv --precision f64 \
  --distribution sharded --json
flatten && is total=12 ranks=2 distribution='"sharded"'
exits 0 pairsum matvec line.csv --targets far.csv -oy.npy
json matvec y.npy && is total=12 points=2 # The targets' sums are 26 and 32.

# Reading.
echo 0,1,3 >wide.csv
json matvec wide.csv --transpose && is total=12 points=3
json matvec two.csv:x && is total=132
json matvec two.csv --features x && is total=132
json matvec X.csv --features 2-2 && is dim=1 total=86
printf '%s\n' '1;2' '0,5;0' '3,5;4' >german.csv
json matvec german.csv --header yes --delimiter ';' --decimal , && is points=2 total=10
printf '0.5\t0\n3.5\t4\n' >tabs.txt
json matvec tabs.txt --header no --delimiter tab --decimal . && is points=2 total=10

# Each point has (b - a) / b, for its mean distances a to its own group and b to the other.
p=$(value 9/11) q=$(value 8.5/10) r=$(value 5.5/8) s=$(value 20/26) t=$(value 26/32)
json silhouette gap.csv --labels gap.csv:kind --drop-unlabelled -o s.csv --plot s.svg --verify
is groups='"a" "b"' sizes='3 2' points=5 verify.passed=true \
  score="$(value "($p + $q + $r + $s + $t) / 5")" \
  scores="$(value "($p + $q + $r) / 3") $(value "($s + $t) / 2")"
same "$(cat s.csv)" ",label,silhouette p,a,$p q,a,$q r,a,$r s,b,$s t,b,$t w,,NaN"
contains s.svg '<svg'

# The mean distance is 29/3 across the samples, and 4/3 and 1 within them. The p-values are
# those that the release gave for these seeds.
json energy line.csv far.csv --verify
is statistic=17 edist=20.4 p_value=null sizes='3 2' unbiased=false permutations=0 seed=0 \
  verify.passed=true
json energy line.csv far.csv --unbiased --permutations 99 --seed 7
is statistic=15.333333333333 p_value=0.08 unbiased=true permutations=99 seed=7
json energy three.csv --labels three.csv:kind
is groups='"a" "b" "c"' control=null matrix='0 17 58 17 0 39 58 39 0' \
  edists='0 20.4 69.6 20.4 0 39 69.6 39 0'
json energy three.csv --labels three.csv:kind --control b --permutations 99 -o tests.csv
is control='"b"' matrix='17 0 39' edists='20.4 0 39' p_values='0.05 null 0.28' q_values='0.1 null 0.28'
same "$(cat tests.csv)" \
  "first,second,statistic,edist,p_value,q_value b,a,17,20.4,0.05,0.1 b,c,39,39,0.28,0.28"

json medoid line.csv --verify && is index=1 sum=3 verify.passed=true
json medoid two.csv && is index=2 sum=21 name='"r"'
json medoid two.csv --labels two.csv:kind -o m.csv
is groups='"a" "b"' sizes='3 2' indices='1 3' sums='3 2' names='"q" "s"'
same "$(cat m.csv)" ",label,index,sum q,a,1,3 s,b,3,2"

# The totals are those that the release gave: a seed keeps its points.
bench=(bench --points 200 --dim 3 --columns 2 --targets 50 --runs 2 --seed 5)
for pair in uniform=6808.427719873 clusters=25638.39678939 outlier=127784408.1748; do
  json "${bench[@]}" --data "${pair%=*}" --verify
  is total="${pair#*=}" data="\"${pair%=*}\"" points=200 dim=3 columns=2 targets=50 runs=2 seed=5 \
    verify.passed=true
done
json "${bench[@]}" --rank-slice 1/2 && is rank_slice='1 2'
numbers seconds_per_run gpairs_per_second {fastest_run,slowest_run,setup,warm_up}_seconds

json devices
is ranks.rank=0 ranks.{gpu,uuid,compute_capability}=null ranks.kernels.dim='3 100 768 3 100 768' \
  ranks.kernels.precision='"f64" "f64" "f64" "f32" "f32" "f32"'
texts ranks.{host,model,kernels.kernel} libraries.mpi
numbers ranks.{memory_bytes,threads}
json selftest --precision f32 && is passed=true
same "$(get checks.passed | sort -u)" true
texts checks.{name,detail}

# The exit statuses.
exits 1 bash -c 'pairsum matvec X.csv >/dev/full'
exits 2 pairsum matvec missing.csv
exits 2 pairsum matvec X.csv --alph alpha.csv
exits 2 pairsum matvec X.csv --backend cuda
exits 2 pairsum matvec X.csv --alpha line.csv
PAIRSUM_EXPECT_RANKS=2 exits 2 pairsum matvec X.csv
touch stop
PAIRSUM_STOP_FILE=stop exits 75 pairsum matvec line.csv --checkpoint saved --checkpoint-every 1
[[ -s saved ]] || fail "there is no checkpoint"
json matvec line.csv --checkpoint saved && is total=12
[[ ! -e saved ]] || fail "the finished checkpoint is still there"

# The result fills the pipe, which holds pairsum up between computing and verifying. Meanwhile its
# input, which it has mapped into memory, is spoiled.
spoil_and_verify() {
  pairsum matvec y.npy --targets many.csv --verify -o /dev/stdout | {
    head -c 1
    printf 'spoiled@' | dd of=y.npy conv=notrunc oflag=seek_bytes seek=$(($(wc -c <y.npy) - 8))
    cat
  }
}
seq 0.1 200000 >many.csv
exits 3 spoil_and_verify

echo passed
