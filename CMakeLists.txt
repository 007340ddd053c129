cmake_minimum_required(VERSION 3.29)
project(onnx-fix VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(ONNX_FIX_TESTS "Build the tests" ON)
option(ONNX_FIX_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(Threads REQUIRED)

# ONNX_DIR is lib/cmake/ONNX in the conda environment.
cmake_path(SET ONNX_FIX_ENVIRONMENT NORMALIZE ${ONNX_DIR}/../../..)

include(cmake/Targets.cmake)

# Each folder declares its own target and what it depends on.
file(GLOB ONNX_FIX_LIBRARIES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/lib lib/*)
foreach(library IN LISTS ONNX_FIX_LIBRARIES)
  add_subdirectory(lib/${library})
endforeach()
add_subdirectory(passes)
add_subdirectory(apps/onnx-fix)

if(ONNX_FIX_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(ONNX_FIX_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    add_subdirectory(tests/fuzz)
  endif()
endif()
include(cmake/Package.cmake)
