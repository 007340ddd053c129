onnx_fix_library(run PUBLIC onnx_fix_data onnx_fix_platform)
onnx_fix_embed(onnx_fix_run runner_files ${PROJECT_SOURCE_DIR}/runners/*.py)
