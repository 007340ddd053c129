onnx_fix_library(infer PUBLIC onnx_fix_graph PRIVATE ONNX::onnx protobuf::libprotobuf)
