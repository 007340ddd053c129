onnx_fix_library(sizes PUBLIC onnx_fix_graph PRIVATE ONNX::onnx protobuf::libprotobuf)
