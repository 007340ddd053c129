onnx_fix_library(passes PUBLIC onnx_fix_rewrite onnx_fix_sizes)

# One unity batch a subject, so that a new rule neither rebuilds the others nor meets their names.
set_target_properties(onnx_fix_passes PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources onnx_fix_passes SOURCES)
foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  string(REGEX MATCH "^((spec|pytorch)/)?[a-z0-9_]+" subject ${path})
  string(REPLACE "/" "_" subject ${subject})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${subject})
endforeach()

onnx_fix_embed(onnx_fix_passes profile_files ${CMAKE_CURRENT_SOURCE_DIR}/targets/*.toml)
