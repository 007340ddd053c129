onnx_fix_library(schema PUBLIC onnx_fix_tensor PRIVATE ONNX::onnx protobuf::libprotobuf)

# schemas.def: a line SCHEMA(domain, version, op) for each schema that ONNX's headers declare.
get_target_property(folders ONNX::onnx INTERFACE_INCLUDE_DIRECTORIES)
find_path(ONNX_DEFS operator_sets.h PATHS ${folders} PATH_SUFFIXES onnx/defs
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
set(schemas "")
foreach(header IN ITEMS ${ONNX_DEFS}/operator_sets.h ${ONNX_DEFS}/operator_sets_ml.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(REGEX MATCHALL "class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME\\([^)]+\\)" found "${text}")
  list(APPEND schemas ${found})
endforeach()
# Sort by operator and then version, with the version padded so that it sorts as text.
list(TRANSFORM schemas REPLACE ".*\\((.+), (.+), (.+)\\)" "\\3 \\2 SCHEMA(\\1, \\2, \\3)\n")
list(TRANSFORM schemas REPLACE " ([0-9]) SCHEMA" " 0\\1 SCHEMA")
list(SORT schemas)
list(TRANSFORM schemas REPLACE ".* SCHEMA" "SCHEMA")
list(JOIN schemas "" schemas)
file(CONFIGURE OUTPUT schemas.def CONTENT "${schemas}")
target_include_directories(onnx_fix_schema PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
