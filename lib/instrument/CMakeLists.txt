onnx_fix_library(instrument
  PUBLIC onnx_fix_data onnx_fix_graph onnx_fix_io onnx_fix_platform
  PRIVATE ONNX::onnx protobuf::libprotobuf)
