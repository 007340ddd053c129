onnx_fix_test(compare)
target_compile_definitions(test_compare PRIVATE
  ONNX_FIX_TEST_ONNXRUNTIME="$<TARGET_FILE:onnxruntime::onnxruntime>")
