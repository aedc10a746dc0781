# Part of ./dev: runs the fuzzers.

# One tensor at the stated limit takes 2 GiB, so only an allocation above that is a fault.
fuzz() {
  local seconds=60 fuzzer=build-fuzz/bin/fuzzer name names folder seed seeds length status=0
  if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
  fi
  need_packages clang-14 libclang-rt-14-dev llvm-14
  configure fuzz
  cmake --build --preset fuzz -j "$jobs"
  names=("$@")
  (($#)) || mapfile -t names < <("$fuzzer" --list)
  for name in "${names[@]}"; do
    seeds=$("$fuzzer" --seeds="$name")
    folder=build-fuzz/fuzz/$name
    mkdir -p "$folder/corpus"
    # One at a time, since seeds from different folders may share a name.
    while read -r seed; do
      cp -f --no-preserve=mode "$seed" "$folder/corpus/$(basename "$(dirname "$seed")")-${seed##*/}"
    done <<<"$seeds"
    # The smallest real Keras and policy files are longer than the others need to be.
    [[ $name =~ ^(hdf5|keras|policy)$ ]] && length=49152 || length=16384
    if OPENBLAS_NUM_THREADS=1 "$fuzzer" --target="$name" -max_total_time="$seconds" -timeout=20 \
      -max_len="$length" -malloc_limit_mb=2100 -rss_limit_mb=4096 -artifact_prefix="$folder/" \
      "$folder/corpus" 2>"$folder/log"; then
      echo "$name: $(tail -n 1 "$folder/log")"
    else
      echo "$name: FAILED, see $folder/log"
      status=1
    fi
  done
  return $status
}
