onnx_fix_test(cli)
target_compile_definitions(test_cli PRIVATE
  ONNX_FIX_TEST_ONNXRUNTIME="$<TARGET_FILE:onnxruntime::onnxruntime>")
