# Everything but main, so that a test can repair many models without starting a process for each.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(onnx_fix_cli STATIC ${sources})
onnx_fix_reuse_headers(onnx_fix_cli)
# `onnx-fix rule NAME` prints the page from docs/rules.
onnx_fix_embed(onnx_fix_cli rule_pages ${PROJECT_SOURCE_DIR}/docs/rules/*.md)
target_compile_definitions(onnx_fix_cli PRIVATE ONNX_FIX_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnx_fix_cli
  PUBLIC onnx_fix_io onnx_fix_passes onnx_fix_platform onnx_fix_report onnx_fix_compare
  PRIVATE CLI11::CLI11 spdlog::spdlog_header_only tomlplusplus::tomlplusplus)

if(NOT EMSCRIPTEN)
  add_executable(onnx-fix main.cpp)
  target_link_libraries(onnx-fix PRIVATE onnx_fix_cli)
endif()
