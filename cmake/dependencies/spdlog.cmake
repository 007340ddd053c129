# spdlog, as it stood some time after 1.16.0
onnx_fix_fetch(spdlog spydlog-1.0.1.tar.gz
  2f7ff4eb6ec6851dfe261282f2789102437106697ed96b442b7f35026410a46c spydlog-1.0.1/ext/spdlog)
onnx_fix_licence(spdlog ${spdlog}/LICENSE)
onnx_fix_header_library(spdlog::spdlog_header_only ${spdlog}/include)
target_compile_definitions(spdlog::spdlog_header_only INTERFACE SPDLOG_FMT_EXTERNAL)
