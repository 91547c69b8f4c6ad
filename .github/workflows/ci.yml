name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  default-tests:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    env:
      # The tests write and read their samples as UTF-8.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -e ".[test]"
      - run: python "${{ github.workspace }}/tests/platforms/jobs.py"
        working-directory: ${{ runner.temp }}
      - run: pytest -n auto

  all-checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - uses: mamba-org/setup-micromamba@v2
        with:
          # .ci/run looks for it on the path.
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: PATH="$PATH:$RUNNER_TEMP/bin" .ci/run
        env:
          # The build of torch for the CPU is a small part of the size of the one for CUDA.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
