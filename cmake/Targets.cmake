# What every target of ours shares.
add_library(onnx_fix_options INTERFACE)
target_include_directories(onnx_fix_options INTERFACE ${PROJECT_SOURCE_DIR})
# Rules are declared with designated initializers that leave most fields at their defaults.
if(NOT MSVC)
  target_compile_options(onnx_fix_options INTERFACE
    -Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
endif()

if(ONNX_FIX_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(onnx_fix_options INTERFACE ${sanitizers})
  target_link_options(onnx_fix_options INTERFACE ${sanitizers})
  # UBSan's checks and the fuzzers' counters in other projects' templates are slow to compile and to
  # run, and say nothing about our code. ASan still checks those templates.
  set(foreign ${PROJECT_BINARY_DIR}/foreign-sources.txt)
  file(CONFIGURE OUTPUT ${foreign} CONTENT "[{undefined,coverage}]\nsrc:*/include/*\nsrc:${ONNX_FIX_SOURCES}/*\n")
  target_compile_options(onnx_fix_options INTERFACE
    $<$<CXX_COMPILER_ID:Clang>:-fsanitize-ignorelist=${foreign}>)
  # Under ASan, Abseil's containers otherwise take a layout that the prebuilt libraries lack.
  target_compile_definitions(onnx_fix_options INTERFACE ONNX_FIX_SANITIZE NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
endif()

# onnx_fix_precompile(NAME HEADERS headers... LIBRARIES deps...)
# Parsing other projects' headers takes longer than most of our own code, so it is done once.
function(onnx_fix_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;LIBRARIES")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PUBLIC onnx_fix_options fmt::fmt ${arg_LIBRARIES})
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <cmath> <deque> <filesystem> <functional> <map> <memory> <numeric> <optional>
    <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    <fmt/format.h> <fmt/ranges.h> ${arg_HEADERS})
endfunction()

onnx_fix_precompile(onnx_fix_standard_headers)
onnx_fix_precompile(onnx_fix_onnx_headers HEADERS <onnx/onnx_pb.h> LIBRARIES ONNX::onnx)

# onnx_fix_reuse_headers(TARGET [HEADERS]), where HEADERS is a name from onnx_fix_precompile.
function(onnx_fix_reuse_headers target)
  list(APPEND ARGN onnx_fix_standard_headers)
  list(GET ARGN 0 headers)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

# onnx_fix_sources(VARIABLE FOLDER) lists the source files under a folder. Those in a folder that
# is named posix, linux or windows are for that system alone.
function(onnx_fix_sources variable folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.cpp)
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "(^|/)(posix|linux)/")
  elseif(LINUX)
    list(FILTER sources EXCLUDE REGEX "(^|/)windows/")
  else()
    list(FILTER sources EXCLUDE REGEX "(^|/)(windows|linux)/")
  endif()
  list(TRANSFORM sources PREPEND ${folder}/)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# onnx_fix_library(NAME [HEADERS precompiled] [PUBLIC deps...] [PRIVATE deps...])
# The static library onnx_fix_NAME, from every source file under the current folder.
function(onnx_fix_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADERS" "PUBLIC;PRIVATE")
  onnx_fix_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  add_library(onnx_fix_${name} STATIC ${sources})
  target_link_libraries(onnx_fix_${name}
    PUBLIC onnx_fix_options ${arg_PUBLIC}
    PRIVATE ${arg_PRIVATE})
  if(NOT arg_HEADERS AND ONNX::onnx IN_LIST arg_PRIVATE)
    set(arg_HEADERS onnx_fix_onnx_headers)
  endif()
  onnx_fix_reuse_headers(onnx_fix_${name} ${arg_HEADERS})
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
    SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE ${source})
endfunction()
