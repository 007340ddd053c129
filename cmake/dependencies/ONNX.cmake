# The release of ONNX that onnx-fix is built on. docs/contributing/extending.md says how to move on.
set(ONNX_VERSION 1.24.0)
onnx_fix_fetch(onnx onnx-1.24.0-cp312-abi3-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl
  da67a0d13099bcaf833890bc173e1a5b69687259188e8f56f7e497e2a2156c78 *)
string(REGEX MATCH "(.+)\\.(.+)\\.(.+)" parts ${ONNX_VERSION})
set(ONNX_VERSION_MAJOR ${CMAKE_MATCH_1})
set(ONNX_VERSION_MINOR ${CMAKE_MATCH_2})
set(ONNX_VERSION_PATCH ${CMAKE_MATCH_3})
set(licences ${onnx}/onnx-${ONNX_VERSION}.dist-info/licenses)
onnx_fix_licence(onnx ${licences}/LICENSE ${licences}/NOTICE)

set(generated ${ONNX_FIX_SOURCES}/onnx_generated)
configure_file(${onnx}/onnx/common/version.h.in ${generated}/onnx/common/version.h)
file(GLOB_RECURSE sources ${onnx}/onnx/*.cc)
list(FILTER sources EXCLUDE REGEX "/cpp2py_export\\.cc$")

# The package asks for protobuf's lite runtime, which has no reflection.
foreach(name IN ITEMS onnx-ml onnx-operators-ml onnx-data)
  file(READ ${onnx}/onnx/${name}.proto text)
  string(REPLACE "option optimize_for = LITE_RUNTIME;" "" text "${text}")
  file(CONFIGURE OUTPUT ${generated}/onnx/${name}.proto CONTENT "@text@" @ONLY)
  list(APPEND protos ${generated}/onnx/${name}.proto)
  list(APPEND messages ${generated}/onnx/${name}.pb.cc ${generated}/onnx/${name}.pb.h)
endforeach()
# Nearly everything includes these files, so they are touched only if they change.
file(MAKE_DIRECTORY ${generated}/new)
add_custom_command(OUTPUT ${messages}
  COMMAND protobuf::protoc -I${generated} --cpp_out=${generated}/new ${protos}
  COMMAND ${CMAKE_COMMAND} -E copy_directory_if_different ${generated}/new ${generated}
  DEPENDS ${protos} protobuf::protoc
  VERBATIM)

onnx_fix_foreign_library(onnx ONNX::onnx ${onnx} ${generated})
target_sources(onnx PRIVATE ${messages})
target_compile_definitions(onnx PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1 __ONNX_NO_DOC_STRINGS PRIVATE NDEBUG)
target_link_libraries(onnx PUBLIC protobuf::libprotobuf)
if(NOT MSVC)
  set_source_files_properties(${messages} PROPERTIES COMPILE_OPTIONS -O2)
endif()

if(WIN32)
  # It includes Windows.h, whose macros would reach the other files. MinGW spells that in lower case.
  onnx_fix_compile_together(onnx checker 2 sources "checker")
  if(MINGW)
    file(CONFIGURE OUTPUT ${generated}/Windows.h CONTENT "#include_next <windows.h>\n")
  endif()
endif()
# That file specializes a template, which must not have been used before.
onnx_fix_compile_together(onnx tensors 2 sources "tensor_proto_util")
onnx_fix_compile_together(onnx core 2 sources "checker|shape_inference/[^/]+|defs/[^/]+")
onnx_fix_compile_together(onnx operators g sources "defs/[^/]+/[^/]+")
# The linker needs these, but onnx-fix hardly runs them.
onnx_fix_compile_together(onnx rest 0 sources ".+")
