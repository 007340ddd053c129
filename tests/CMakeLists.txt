# The tests load it as onnx-fix does, so they need no headers.
find_library(ONNX_FIX_TEST_ONNXRUNTIME onnxruntime REQUIRED DOC "ONNX Runtime's shared library")
find_program(ONNX_FIX_TEST_PYTHON python REQUIRED DOC "A Python of the target, with pytest")
if(CMAKE_CROSSCOMPILING_EMULATOR STREQUAL "wine")
  set(drive Z:)
endif()

# Tests take far longer to optimise than to run.
add_compile_options(-O0)

onnx_fix_precompile(onnx_fix_test_headers
  HEADERS <onnx/onnx_pb.h> <nlohmann/json.hpp> <catch2/catch_test_macros.hpp> <random>
  LIBRARIES ONNX::onnx nlohmann_json::nlohmann_json Catch2::Catch2)

add_subdirectory(support)

# onnx_fix_test(AREA [more libraries...] [SANITIZE_ONE_IN n])
# The executable test_AREA and the test AREA, from every source file under tests/AREA. Under the
# sanitizers, SANITIZE_ONE_IN makes the test a seeded sample of its cases.
function(onnx_fix_test area)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SANITIZE_ONE_IN "")
  onnx_fix_sources(sources ${PROJECT_SOURCE_DIR}/tests/${area})
  add_executable(test_${area} ${sources})
  list(TRANSFORM ONNX_FIX_LIBRARIES PREPEND onnx_fix_ OUTPUT_VARIABLE libraries)
  target_link_libraries(test_${area} PRIVATE
    onnx_fix_test_support Catch2::Catch2WithMain ${libraries} ${arg_UNPARSED_ARGUMENTS})
  onnx_fix_reuse_headers(test_${area} onnx_fix_test_headers)
  if(ONNX_FIX_SANITIZE AND arg_SANITIZE_ONE_IN)
    set(sample --order rand --rng-seed 1 --shard-count ${arg_SANITIZE_ONE_IN} --shard-index 0)
  endif()
  add_test(NAME ${area} COMMAND test_${area} ${sample})
  set_property(TEST ${area} PROPERTY ENVIRONMENT ONNX_FIX_PYTHON=${drive}${ONNX_FIX_TEST_PYTHON})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE areas)
list(REMOVE_DUPLICATES areas)
list(REMOVE_ITEM areas fuzz support)
foreach(area IN LISTS areas)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${area}/CMakeLists.txt)
    add_subdirectory(${area})
  else()
    onnx_fix_test(${area})
  endif()
endforeach()

add_test(NAME python COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${ONNX_FIX_TEST_PYTHON} -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_property(TEST python PROPERTY ENVIRONMENT
  PYTHONPATH=${drive}${PROJECT_SOURCE_DIR}/python
  ONNX_FIX_BINARY=${drive}$<TARGET_FILE:onnx-fix>
  ONNX_FIX_ONNXRUNTIME=${drive}${ONNX_FIX_TEST_ONNXRUNTIME})
