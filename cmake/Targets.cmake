# What every target of ours shares.
add_library(onnx_fix_options INTERFACE)
target_include_directories(onnx_fix_options INTERFACE ${PROJECT_SOURCE_DIR})
# Rules are declared with designated initializers that leave most fields at their defaults.
target_compile_options(onnx_fix_options INTERFACE
  -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)

if(ONNX_FIX_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(onnx_fix_options INTERFACE ${sanitizers})
  target_link_options(onnx_fix_options INTERFACE ${sanitizers})
  # Under ASan, Abseil's containers otherwise take a layout that the prebuilt libraries lack.
  target_compile_definitions(onnx_fix_options INTERFACE NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
endif()

# onnx_fix_library(NAME [PUBLIC deps...] [PRIVATE deps...])
# The static library onnx_fix_NAME, from every source file under the current folder.
function(onnx_fix_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(onnx_fix_${name} STATIC ${sources})
  target_link_libraries(onnx_fix_${name}
    PUBLIC onnx_fix_options ${arg_PUBLIC}
    PRIVATE ${arg_PRIVATE})
endfunction()

# onnx_fix_embed(TARGET FUNCTION PATTERN)
# Gives the target `const EmbeddedFile* FUNCTION()`, which lists the text files that match.
function(onnx_fix_embed target function pattern)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  add_custom_command(OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DPATTERN=${pattern} -DFUNCTION=${function} -DOUTPUT=${source} -P ${script}
    DEPENDS ${files} ${script}
    COMMENT "Embedding ${function}"
    VERBATIM)
  set_source_files_properties(${source} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
  target_sources(${target} PRIVATE ${source})
endfunction()
