# Builds ONNX's C++ library from the sources in its Python package, since conda-forge's libonnx
# lags behind. `install` in this folder runs it, once for each environment.
cmake_minimum_required(VERSION 3.29)
project(ONNX LANGUAGES CXX)

set(PACKAGE "" CACHE PATH "The folder that pip unpacked the package into")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Protobuf CONFIG REQUIRED)

file(GLOB metadata ${PACKAGE}/onnx-*.dist-info)
string(REGEX REPLACE ".*/onnx-(.+)\\.dist-info" "\\1" ONNX_VERSION ${metadata})
set(generated ${PROJECT_BINARY_DIR}/generated)
configure_file(${PACKAGE}/onnx/common/version.h.in ${generated}/onnx/common/version.h)

# The package asks for protobuf's lite runtime, which has no reflection.
foreach(name IN ITEMS onnx-ml onnx-operators-ml onnx-data)
  file(READ ${PACKAGE}/onnx/${name}.proto text)
  string(REPLACE "option optimize_for = LITE_RUNTIME;" "" text "${text}")
  file(WRITE ${generated}/onnx/${name}.proto "${text}")
  execute_process(COMMAND protoc --cpp_out=. onnx/${name}.proto
    WORKING_DIRECTORY ${generated} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(GLOB_RECURSE sources ${PACKAGE}/onnx/*.cc ${generated}/*.cc)
list(FILTER sources EXCLUDE REGEX "/cpp2py_export\\.cc$")
add_library(onnx STATIC ${sources})
target_include_directories(onnx PRIVATE ${PACKAGE} ${generated} INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_definitions(onnx PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1 __ONNX_NO_DOC_STRINGS PRIVATE NDEBUG)
target_link_libraries(onnx PUBLIC protobuf::libprotobuf)
target_compile_options(onnx PRIVATE -O2 -w -ffunction-sections -fdata-sections)
target_link_options(onnx INTERFACE LINKER:--gc-sections)

# Parsing the headers costs more than most files, so the files are compiled in a few groups.
set_target_properties(onnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
function(group name optimization pattern)
  list(FILTER sources INCLUDE REGEX "/onnx/(${pattern})\\.cc$")
  # That file specializes a template, which must not have been used before.
  list(FILTER sources EXCLUDE REGEX tensor_proto_util)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
  set_source_files_properties(${PROJECT_BINARY_DIR}/CMakeFiles/onnx.dir/Unity/unity_${name}_cxx.cxx
    PROPERTIES COMPILE_OPTIONS ${optimization})
endfunction()
group(core -O2 "checker|shape_inference/[^/]+|defs/[^/]+")
group(operators -Og "defs/[^/]+/[^/]+")
# The linker needs these, but onnx-fix hardly runs them.
group(rest -O0 "(common|inliner|version_converter)/[^/]+")

install(TARGETS onnx EXPORT ONNX DESTINATION lib)
install(EXPORT ONNX NAMESPACE ONNX:: FILE ONNXConfig.cmake DESTINATION lib/cmake/ONNX)
install(DIRECTORY ${PACKAGE}/onnx ${generated}/onnx DESTINATION include FILES_MATCHING PATTERN *.h)
file(WRITE ${PROJECT_BINARY_DIR}/VERSION ${ONNX_VERSION})
install(FILES ${metadata}/licenses/LICENSE ${metadata}/licenses/NOTICE ${PROJECT_BINARY_DIR}/VERSION
  DESTINATION share/onnx)
