name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seconds:
        description: How long each shard fuzzes
        type: number
        default: 3600

permissions:
  contents: read

jobs:
  fuzz:
    name: Shard ${{ matrix.shard }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - name: Install the fuzzers
        run: fuzz/setup
      - name: Restore the fuzzers' inputs
        uses: actions/cache/restore@v4
        with:
          path: nightly/fuzzers/corpus
          key: inputs-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: inputs-${{ matrix.shard }}-
      - name: Fuzz
        env:
          SECONDS_TO_FUZZ: ${{ inputs.seconds || 3600 }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          CLANG: clang
        run: fuzz/nightly --time "$SECONDS_TO_FUZZ" --shard "$SHARD" --seed "$GITHUB_RUN_ID" --csmith 200
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat nightly/summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: Save the fuzzers' inputs
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: nightly/fuzzers/corpus
          key: inputs-${{ matrix.shard }}-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: |
            nightly
            !nightly/fuzzers/corpus

  install:
    name: Install as a user
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: tests/install
