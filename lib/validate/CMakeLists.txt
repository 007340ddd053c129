onnx_fix_library(validate PUBLIC onnx_fix_graph PRIVATE ONNX::onnx protobuf::libprotobuf)
