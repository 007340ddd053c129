onnx_fix_library(graph PUBLIC fmt::fmt PRIVATE ONNX::onnx protobuf::libprotobuf)
