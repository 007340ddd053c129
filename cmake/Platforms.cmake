# What each compiler and system needs, for our code and the libraries' alike. The binary loads only
# the system's C library, which stays shared because ONNX Runtime is loaded at run time.

# As on Linux and macOS. The limits on nesting are chosen for it.
set(ONNX_FIX_STACK 8388608)

if(MSVC)
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded$<$<CONFIG:Debug>:Debug>)
  add_compile_options(/utf-8 /bigobj /Zc:preprocessor)
  add_link_options(/STACK:${ONNX_FIX_STACK})
else()
  # Arm would otherwise fuse a product with a sum, and its char would have no sign. Either could
  # change the bytes of a result.
  add_compile_options(-ffp-contract=off -fsigned-char)
endif()

if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _USE_MATH_DEFINES _CRT_SECURE_NO_WARNINGS)
endif()

if(MINGW)
  enable_language(RC)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
  add_link_options(-static LINKER:--gc-sections,--stack,${ONNX_FIX_STACK})
elseif(APPLE)
  add_link_options(LINKER:-dead_strip)
elseif(EMSCRIPTEN)
  add_compile_options(-fwasm-exceptions)
  add_link_options(-fwasm-exceptions -sSTACK_SIZE=${ONNX_FIX_STACK})
elseif(UNIX)
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--gc-sections)
endif()

find_package(Threads REQUIRED)
