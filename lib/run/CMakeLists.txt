# Only the header: the library is loaded when --verify asks for it.
find_path(ONNXRUNTIME_C_API_FOLDER onnxruntime_c_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

onnx_fix_library(run PUBLIC onnx_fix_data onnx_fix_platform)
target_include_directories(onnx_fix_run SYSTEM PRIVATE ${ONNXRUNTIME_C_API_FOLDER})
onnx_fix_embed(onnx_fix_run runner_files ${PROJECT_SOURCE_DIR}/runners/*.py)
