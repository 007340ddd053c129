onnx_fix_test(table onnx_fix_passes)
