onnx_fix_test(together onnx_fix_cli SANITIZE_ONE_IN 16)
