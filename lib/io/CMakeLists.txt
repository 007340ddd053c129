onnx_fix_library(io PUBLIC onnx_fix_graph PRIVATE ONNX::onnx protobuf::libprotobuf)
