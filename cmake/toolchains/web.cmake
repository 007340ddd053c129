find_program(EMCC emcc REQUIRED)
file(REAL_PATH ${EMCC} emcc)
cmake_path(GET emcc PARENT_PATH emscripten)
include(${emscripten}/cmake/Modules/Platform/Emscripten.cmake)
# Above this level the link runs Binaryen, which is too old for the Clang that is packaged with it.
set(CMAKE_EXE_LINKER_FLAGS_INIT -O1)
