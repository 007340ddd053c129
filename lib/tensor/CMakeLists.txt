onnx_fix_library(tensor PUBLIC fmt::fmt PRIVATE ONNX::onnx protobuf::libprotobuf)
