#!/usr/bin/env bash
# Fuzzes the file readers with libFuzzer under AddressSanitizer and UBSan.
#
#   tests/fuzz/run.sh [SECONDS [libFuzzer options...]]    default: 60
#
# Needs clang++ with its runtime (Debian: clang, libclang-rt-dev) and the program's libraries.
# The corpus and any crashing input stay in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."
build="build-fuzz"
sanitize="-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link"
cmake -S tests/fuzz -B $build -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
  -DCMAKE_CXX_FLAGS="$sanitize -fno-sanitize-recover=all"
cmake --build $build -j "${PAIRSUM_JOBS:-$(nproc)}"

# seed FILE NAME adds a file, followed by three bytes: the number of its name in read_fuzzer.cpp,
# the options, and the inputs wanted from it.
seed() {
  for wanted in 0 1 2 3; do
    { cat "$1" && printf '%b' "\\x0$2\\x00\\x0$wanted"; } >"$build/corpus/${1##*/}.$2.$wanted"
  done
}
mkdir -p $build/corpus
for file in tests/io/fixtures/*.{npy,npz,csv,txt,safetensors,csv.gz,npy.gz}; do seed "$file" 0; done
seed tests/io/fixtures/members.bvecs.gz 7
printf '\1\0\0\0\4\0\0\0abcd' >$build/vectors
for name in 4 5 6; do seed $build/vectors $name; done
$build/read_fuzzer $build/corpus -dict=tests/fuzz/tokens.dict -artifact_prefix=$build/ \
  -max_len=2048 -timeout=10 -max_total_time="${1:-60}" "${@:2}"
