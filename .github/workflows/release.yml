name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # All are built on Linux, by the commands that work on any developer's machine.
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux, platform: "", test: test }
          - { name: arm, platform: arm, test: test-arm }
          - { name: windows, platform: windows, test: test-windows }
          - { name: macos, platform: macos }
          - { name: web, platform: web, test: test-web }
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - if: matrix.name == 'windows'
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends wine wine64
      - run: ./dev package ${{ matrix.platform }}
      - if: matrix.test
        run: ./dev ${{ matrix.test }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: dist/

  # Each wheel on its own system, where it must give the bytes that Linux gives.
  try:
    needs: package
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux, runner: ubuntu-24.04 }
          - { name: arm, runner: ubuntu-24.04-arm }
          - { name: windows, runner: windows-2025 }
          - { name: macos, runner: macos-15 }
    defaults:
      run:
        shell: bash
    env:
      ORT_DISABLE_TELEMETRY: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: dist/
      - run: pip install dist/*.whl --requirement tests/python/requirements.txt
      - run: pytest tests/python
      - run: onnx-fix tests/fixtures --output-dir repaired --quiet || test $? = 1
      - uses: actions/upload-artifact@v7
        with:
          name: repaired-${{ matrix.name }}
          path: repaired/

  draft:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
      - run: for name in arm windows macos; do diff -r repaired-linux "repaired-$name"; done
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft {linux,arm,windows,macos,web}/*
