find_package(ZLIB REQUIRED)
# Only the header: the library is loaded when --verify asks for it.
find_path(ONNXRUNTIME_C_API_FOLDER onnxruntime_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

onnx_fix_library(verify
  PUBLIC onnx_fix_graph onnx_fix_report
  PRIVATE onnx_fix_io onnx_fix_platform onnx_fix_provenance onnx_fix_sizes
    ONNX::onnx protobuf::libprotobuf ZLIB::ZLIB)
target_include_directories(onnx_fix_verify SYSTEM PRIVATE ${ONNXRUNTIME_C_API_FOLDER})
