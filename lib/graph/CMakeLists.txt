onnx_fix_library(graph PUBLIC onnx_fix_schema PRIVATE ONNX::onnx protobuf::libprotobuf)
