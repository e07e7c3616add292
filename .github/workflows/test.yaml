# The linters and `make test`, on every push and pull request. .ci/run has the slow tests too.
name: test

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test]
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Install the oldest supported Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.target }}
      - name: Install actionlint
        if: matrix.target == 'lint'
        run: conda create --yes --quiet --prefix "$PWD/.tools/lint" --override-channels --channel conda-forge actionlint=1.7.12
      - name: Allow the user namespaces in which some tests stand in for a pod
        if: matrix.target == 'test'
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make --keep-going ${{ matrix.target }}
