onnx_fix_library(test_support HEADERS onnx_fix_test_headers
  PUBLIC Catch2::Catch2 fmt::fmt ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json
  PRIVATE onnx_fix_run)

configure_file(locations.h.in locations.h)
target_include_directories(onnx_fix_test_support PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
