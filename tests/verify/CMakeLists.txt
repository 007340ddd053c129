onnx_fix_test(verify)
target_compile_definitions(test_verify PRIVATE
  ONNX_FIX_TEST_ONNXRUNTIME="$<TARGET_FILE:onnxruntime::onnxruntime>")
