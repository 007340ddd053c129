onnx_fix_test(rules SANITIZE_ONE_IN 4)
