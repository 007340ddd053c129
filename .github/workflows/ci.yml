name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      # The corpus is not part of the repository.
      - run: .ci/run --no-corpus
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist/

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - id: faulty
        uses: ./
        continue-on-error: true
        with:
          paths: docs/examples
      - name: The example fails the check, and passes once it is repaired
        env:
          OUTCOME: ${{ steps.faulty.outcome }}
        run: |
          test "$OUTCOME" = failure
          onnx-fix docs/examples/mean-pooling.onnx -o fixed.onnx
          onnx-fix check fixed.onnx
