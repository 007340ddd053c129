name: onnx-fix
channels:
  - conda-forge
dependencies:
  # Building. The sysroot sets the oldest glibc that the packages run on.
  - gxx=15
  - sysroot_linux-64=2.28
  - cmake>=3.29
  - ninja
  # The sanitizers' build takes these as a system's libraries. The others fetch their own.
  - libprotobuf
  - cli11
  - fmt
  - spdlog>=1.15
  - nlohmann_json
  - tomlplusplus
  - zlib
  - catch2>=3.7
  # Tests, sanitizers and fuzzers.
  - onnxruntime-cpp=1.24.2=*cpu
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
