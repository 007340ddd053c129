name: onnx-fix
channels:
  - conda-forge
dependencies:
  - cxx-compiler
  - cmake>=3.28
  - ninja
  - libonnx=1.22
  - libprotobuf
  - cli11
  - fmt
  - spdlog>=1.15
  - nlohmann_json
  - catch2>=3
  - onnxruntime-cpp=*=*cpu
  - clang
  - clang-tools
  - compiler-rt
  - ruff
  - shellcheck
  - mypy
  - tomlplusplus
  - zlib
  - ccache
