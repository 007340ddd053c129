# Each library comes from the system if it is there, and otherwise from a pinned archive, which the
# recipe in dependencies/ builds. Python's package index is the one registry that every platform
# has, so the archives are Python packages that carry the library's sources.
option(ONNX_FIX_SYSTEM_LIBRARIES "Use the libraries that are installed, and fetch only the others" ON)
set(ONNX_FIX_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads CACHE PATH "Where the archives are kept")
set(ONNX_FIX_SOURCES ${PROJECT_BINARY_DIR}/dependencies)

function(onnx_fix_download archive hash)
  set(file ${ONNX_FIX_DOWNLOADS}/${archive})
  # Several build trees may share the folder.
  file(LOCK ${ONNX_FIX_DOWNLOADS} DIRECTORY GUARD FUNCTION)
  if(NOT EXISTS ${file})
    message(STATUS "Downloading ${archive}")
    find_package(Python3 QUIET COMPONENTS Interpreter)
    set(failed "no Python was found")
    if(Python3_FOUND)
      execute_process(RESULT_VARIABLE failed
        COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/download.py ${archive} ${file}.part)
    endif()
    if(failed)
      message(FATAL_ERROR "${archive} could not be downloaded (${failed}). That needs Python with pip, "
        "and pip's package index. Or get the file by other means, and put it in ${ONNX_FIX_DOWNLOADS}.")
    endif()
    file(RENAME ${file}.part ${file})
  endif()
  file(SHA256 ${file} found)
  if(NOT found STREQUAL hash)
    message(FATAL_ERROR "${file} has the SHA-256 ${found}, and should have ${hash}. "
      "Delete it, and build again.")
  endif()
endfunction()

# onnx_fix_fetch(VARIABLE ARCHIVE SHA256 FOLDER)
# Unpacks one folder of an archive, or all of it for *, and sets the variable to it.
function(onnx_fix_fetch variable archive hash folder)
  set(top ${ONNX_FIX_SOURCES}/${variable})
  if(NOT EXISTS ${top}/${hash})
    onnx_fix_download(${archive} ${hash})
    file(REMOVE_RECURSE ${top})
    file(ARCHIVE_EXTRACT INPUT ${ONNX_FIX_DOWNLOADS}/${archive} DESTINATION ${top} PATTERNS ${folder} TOUCH)
    file(TOUCH ${top}/${hash})
  endif()
  string(REGEX REPLACE "/\\*$" "" path ${top}/${folder})
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

# onnx_fix_foreign_library(TARGET ALIAS INCLUDE_FOLDER...)
function(onnx_fix_foreign_library target alias)
  add_library(${target} STATIC EXCLUDE_FROM_ALL)
  add_library(${alias} ALIAS ${target})
  target_include_directories(${target} SYSTEM PUBLIC ${ARGN})
  target_compile_options(${target} PRIVATE -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF COMPILE_WARNING_AS_ERROR OFF)
endfunction()

# onnx_fix_header_library(NAME INCLUDE_FOLDER)
function(onnx_fix_header_library name folder)
  add_library(${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${name} INTERFACE ${folder})
endfunction()

# onnx_fix_compile_together(TARGET NAME LEVEL LIST PATTERN)
# Takes the files that match out of a list, and compiles them as one, since parsing the headers
# costs more than most files. LEVEL is the optimisation: 2, or 0 for code that hardly runs.
function(onnx_fix_compile_together target name level list pattern)
  set(taken ${${list}})
  list(FILTER taken INCLUDE REGEX "/(${pattern})\\.(c|cc|cpp)$")
  list(REMOVE_ITEM ${list} ${taken})
  set(${list} ${${list}} PARENT_SCOPE)
  list(TRANSFORM taken REPLACE "(.+)" "#include \"\\1\"\n")
  list(JOIN taken "" text)
  set(source ${ONNX_FIX_SOURCES}/${target}_${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}")
  target_sources(${target} PRIVATE ${source})
  if(NOT MSVC)
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -O${level})
  endif()
endfunction()

# onnx_fix_licence(NAME FILE...) has the packages carry a fetched library's licence.
function(onnx_fix_licence name)
  file(COPY ${ARGN} DESTINATION ${PROJECT_BINARY_DIR}/share/licenses/onnx-fix/${name})
endfunction()

# The same for a library whose licence stands only in the first comment of a header.
function(onnx_fix_licence_in_header name header comment)
  file(READ ${header} text LIMIT 4096)
  string(REGEX MATCH "${comment}" text "${text}")
  file(CONFIGURE OUTPUT ${ONNX_FIX_SOURCES}/${name}/LICENSE CONTENT "@text@" @ONLY)
  onnx_fix_licence(${name} ${ONNX_FIX_SOURCES}/${name}/LICENSE)
endfunction()

# onnx_fix_dependency(PACKAGE [find_package's arguments...] [NEEDS package])
# A library of the system that is built on another is of use only together with the system's other.
function(onnx_fix_dependency package)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" NEEDS "")
  if(ONNX_FIX_SYSTEM_LIBRARIES AND (NOT arg_NEEDS OR ${arg_NEEDS}_FOUND))
    find_package(${package} ${arg_UNPARSED_ARGUMENTS} QUIET GLOBAL)
  endif()
  set(${package}_FOUND ${${package}_FOUND} PARENT_SCOPE)
  if(${package}_FOUND)
    message(STATUS "${package} comes from the system")
  else()
    include(${PROJECT_SOURCE_DIR}/cmake/dependencies/${package}.cmake)
  endif()
endfunction()

onnx_fix_dependency(Protobuf 7 CONFIG)
onnx_fix_dependency(ONNX 1.24...<1.25 CONFIG NEEDS Protobuf)
onnx_fix_dependency(fmt 11 CONFIG)
onnx_fix_dependency(spdlog 1.15 CONFIG NEEDS fmt)
onnx_fix_dependency(CLI11 2.5 CONFIG)
onnx_fix_dependency(nlohmann_json 3.11 CONFIG)
onnx_fix_dependency(tomlplusplus 3.3 CONFIG)
set(ZLIB_USE_STATIC_LIBS ON)
onnx_fix_dependency(ZLIB)
if(ONNX_FIX_TESTS)
  onnx_fix_dependency(Catch2 3.7 CONFIG)
endif()

# The system's C++ libraries load its libstdc++, and a program should have only one. Some
# distributions leave the static one out.
if(LINUX AND NOT (Protobuf_FOUND OR fmt_FOUND OR tomlplusplus_FOUND))
  include(CheckLinkerFlag)
  check_linker_flag(CXX -static-libstdc++ ONNX_FIX_STATIC_LIBSTDCXX)
  if(ONNX_FIX_STATIC_LIBSTDCXX)
    # ONNX Runtime brings the shared one, and must not find the symbols of ours.
    add_link_options(-static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  endif()
endif()
