find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx-fix ${sources})
# `onnx-fix rule NAME` prints the page from docs/rules.
onnx_fix_embed(onnx-fix rule_pages ${PROJECT_SOURCE_DIR}/docs/rules/*.md)
target_compile_definitions(onnx-fix PRIVATE ONNX_FIX_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnx-fix PRIVATE
  onnx_fix_io onnx_fix_passes onnx_fix_platform onnx_fix_report onnx_fix_verify
  CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)
