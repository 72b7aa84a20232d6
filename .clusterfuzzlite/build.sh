#!/usr/bin/env bash
# Builds every fuzz target into $OUT, for ClusterFuzzLite and OSS-Fuzz. Run it in the repository's
# root. Arguments go to `cargo fuzz build`; stable Rust needs `--sanitizer none`.
set -euo pipefail

cargo fuzz build --release --debug-assertions "$@"
built=${CARGO_TARGET_DIR:-target}/$(rustc --print host-tuple)/release
for target in $(cargo fuzz list); do
  cp "$built/$target" "$OUT/"
  printf '[libfuzzer]\nlen_control = 0\n' >"$OUT/$target.options"
  case $target in
    mutate_ir | parse_pz) seeds=(-name '*.pz') ;;
    parse_*) seeds=(-name "*.${target#parse_}") ;;
    *) continue ;;
  esac
  find corpus engine "${seeds[@]}" | zip -q -@ "$OUT/${target}_seed_corpus.zip"
done
