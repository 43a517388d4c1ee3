# Copy to .github/workflows/kernels.yml, and set the repository variable CORDON_BUNDLE to the address
# of a tarball that cordon's ci/bundle made. For AMD GPUs, change `-p cuda` to `-p hip`, and
# delete `--poison` and the job `sanitizer`.
# Cordon writes its own annotations and step summary. With `exec` it gets the signal of a cancelled
# job, which the shell would keep to itself, and so still reports.
name: kernels

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: kernels-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  CORDON_BUNDLE: ${{ vars.CORDON_BUNDLE }}

jobs:
  simulators:
    if: github.event_name == 'pull_request' || github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &install
        name: Install cordon
        run: |
          mkdir -p "$RUNNER_TEMP/cordon"
          curl -fsSL "$CORDON_BUNDLE" | tar -xz -C "$RUNNER_TEMP/cordon" --strip-components 1
          echo "$RUNNER_TEMP/cordon/bin" >>"$GITHUB_PATH"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/cordon
          key: cordon-${{ github.sha }}
          restore-keys: cordon-
      # Exit code 4 means that the simulators skipped every task, which leaves them all to the GPU
      # job. The shell stays to see that code, so it has to pass a cancellation on.
      - name: Run on the simulators
        run: |
          (
            exec cordon run --deadline 25m --out results --junit results/junit.xml --html results/report.html
          ) &
          trap 'kill $!; wait $!' INT TERM
          wait $! || [ $? -eq 4 ]
      - &keep
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: cordon-${{ github.job }}-${{ github.run_attempt }}
          path: results

  # The cache and the quarantine list stay in the runner's home directory between jobs.
  gpu:
    needs: simulators
    # A fork's code does not get to run on your own machine.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    steps:
      - *checkout
      - *install
      - name: Run on the GPUs
        run: >-
          exec cordon run -p cuda --deadline 55m
          --out results --junit results/junit.xml --html results/report.html
      - *keep

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 240
    steps:
      - *checkout
      - *install
      - name: Run every case under stress, and find the commit behind each pinned task
        run: >-
          exec cordon run -p cuda --all --stress --poison --strict --bisect --deadline 230m
          --out results --junit results/junit.xml --html results/report.html
          --trace results/trace.json
      - *keep

  # It needs the CUDA Toolkit. The other tools are racecheck, initcheck and synccheck.
  sanitizer:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 240
    steps:
      - *checkout
      - *install
      - name: Run under compute-sanitizer
        run: >-
          exec cordon run -p cuda --sanitize memcheck --timeout 1h --deadline 230m
          --out results --junit results/junit.xml --html results/report.html
      - *keep
