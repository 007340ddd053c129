# libFuzzer targets, in the sanitizer build. tests/fuzz/run runs them.
# Clang wants the same instrumentation in precompiled headers and in all the code that reuses them.
foreach(library IN LISTS ONNX_FIX_LIBRARIES ITEMS passes cli standard_headers onnx_headers)
  target_compile_options(onnx_fix_${library} PRIVATE
    -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=${foreign})
endforeach()

function(onnx_fix_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(fuzz_${name} ${name}.cpp ${arg_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE ${arg_LIBRARIES})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_executable(fuzz_seeds seeds.cpp ../io/random_model.cpp)
target_link_libraries(fuzz_seeds PRIVATE onnx_fix_test_support onnx_fix_graph)

add_custom_target(fuzzers)
add_dependencies(fuzzers fuzz_seeds)

onnx_fix_fuzzer(wire_walk
  SOURCES ../io/agreement.cpp
  LIBRARIES onnx_fix_io ONNX::onnx protobuf::libprotobuf)
onnx_fix_fuzzer(recorded_call LIBRARIES onnx_fix_provenance)
onnx_fix_fuzzer(pipeline
  SOURCES model_mutator.cpp
  LIBRARIES onnx_fix_io onnx_fix_passes ONNX::onnx protobuf::libprotobuf)
