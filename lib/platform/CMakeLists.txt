onnx_fix_library(platform PUBLIC fmt::fmt PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The manifest makes the arguments, the variables and the paths of a program UTF-8.
if(MSVC)
  target_sources(onnx_fix_platform INTERFACE windows/program.manifest)
elseif(WIN32)
  add_library(onnx_fix_manifest OBJECT windows/program.rc)
  target_link_libraries(onnx_fix_platform INTERFACE $<TARGET_OBJECTS:onnx_fix_manifest>)
endif()
