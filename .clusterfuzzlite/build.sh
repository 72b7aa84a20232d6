#!/usr/bin/env bash
# Builds every fuzz target into $OUT, for ClusterFuzzLite and OSS-Fuzz. Run it in the repository's
# root. Arguments go to `cargo fuzz build`; stable Rust needs `--sanitizer none`.
set -euo pipefail

cargo fuzz build --release --debug-assertions "$@"
built=${CARGO_TARGET_DIR:-target}/$(rustc --print host-tuple)/release
for target in $(cargo fuzz list); do
  cp "$built/$target" "$OUT/"
  printf '[libfuzzer]\nlen_control = 0\n' >"$OUT/$target.options"
  fuzz/seeds "$target" | xargs -0r zip -q "$OUT/${target}_seed_corpus.zip"
done
