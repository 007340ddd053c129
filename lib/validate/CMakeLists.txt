onnx_fix_library(validate PUBLIC onnx_fix_infer PRIVATE ONNX::onnx protobuf::libprotobuf)
