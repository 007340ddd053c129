onnx_fix_test(cli SANITIZE_ONE_IN 2)
