name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'macOS'
        run: cargo test --locked
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      # The tests start sshd and Slurm, which need root.
      - if: runner.os == 'Linux'
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run
