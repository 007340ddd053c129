onnx_fix_library(builder PUBLIC onnx_fix_graph)
