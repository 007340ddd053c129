find_package(nlohmann_json CONFIG REQUIRED)

onnx_fix_library(report PUBLIC onnx_fix_rewrite PRIVATE onnx_fix_platform nlohmann_json::nlohmann_json)
