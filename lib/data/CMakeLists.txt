onnx_fix_library(data
  PUBLIC onnx_fix_tensor
  PRIVATE onnx_fix_platform ONNX::onnx protobuf::libprotobuf ZLIB::ZLIB)
