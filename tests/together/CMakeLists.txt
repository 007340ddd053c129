onnx_fix_test(together onnx_fix_cli)
