find_package(tomlplusplus CONFIG REQUIRED)

onnx_fix_library(legalize PUBLIC onnx_fix_builder PRIVATE onnx_fix_platform tomlplusplus::tomlplusplus)
