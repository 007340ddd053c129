onnx_fix_library(platform PUBLIC fmt::fmt PRIVATE ${CMAKE_DL_LIBS})
