# toml++, as it stood some time after 3.4.0
onnx_fix_fetch(toml pytomlpp-1.1.0.tar.gz
  61a0f73e7ba2fe8bba4e99ce6d2701491885850b53aad8f3e46d03c4b31e594d pytomlpp-1.1.0/third_party/tomlplusplus)
onnx_fix_licence(tomlplusplus ${toml}/LICENSE)
onnx_fix_foreign_library(tomlplusplus tomlplusplus::tomlplusplus ${toml}/include)
target_compile_definitions(tomlplusplus PUBLIC TOML_HEADER_ONLY=0 TOML_ENABLE_WINDOWS_COMPAT=0)
target_sources(tomlplusplus PRIVATE ${toml}/src/toml.cpp)
