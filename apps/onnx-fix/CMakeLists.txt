find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

# `onnx-fix rule NAME` prints the page from docs/rules.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/rules/*.md)
add_custom_command(OUTPUT rule_pages.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/docs/rules -DOUTPUT=rule_pages.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_pages.cmake
  DEPENDS ${pages} embed_pages.cmake
  COMMENT "Embedding the rules' pages"
  VERBATIM)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/rule_pages.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnx-fix ${sources} ${CMAKE_CURRENT_BINARY_DIR}/rule_pages.cpp)
target_compile_definitions(onnx-fix PRIVATE ONNX_FIX_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnx-fix PRIVATE
  onnx_fix_io onnx_fix_passes onnx_fix_platform onnx_fix_report onnx_fix_verify
  CLI11::CLI11 spdlog::spdlog tomlplusplus::tomlplusplus)
