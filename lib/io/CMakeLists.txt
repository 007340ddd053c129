onnx_fix_library(io
  PUBLIC onnx_fix_graph onnx_fix_platform
  PRIVATE ONNX::onnx protobuf::libprotobuf)
