name: onnx-fix
channels:
  - conda-forge
dependencies:
  # Building. The sysroot sets the oldest glibc that the packages run on.
  - gxx=15
  - sysroot_linux-64=2.28
  - cmake>=3.29
  - ninja
  # For ONNX too, which cmake/onnx builds from its sources.
  - libprotobuf
  - cli11
  - fmt
  - spdlog>=1.15
  - nlohmann_json
  - tomlplusplus
  - zlib
  # Also the headers for --verify.
  - onnxruntime-cpp=*=*cpu
  # Tests, sanitizers and fuzzers.
  - catch2>=3
  - clangxx=22
  - compiler-rt=22
  - lld=22
  - pytest
  - numpy
  - jsonschema
  # Linters.
  - clang-tools=22
  - ruff
  - mypy
  - shellcheck
  - actionlint
  # Packages.
  - python=3.11
  - pip
  - scikit-build-core
  - patchelf
