# The site is this folder of the build tree: the page's files, and onnx-fix as WebAssembly.
set(site ${PROJECT_BINARY_DIR}/site)

add_executable(onnx-fix main.cpp)
target_link_libraries(onnx-fix PRIVATE onnx_fix_cli)
set_target_properties(onnx-fix PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${site})
# Node runs it too, to compare its results with the other platforms'.
target_link_options(onnx-fix PRIVATE
  -g0 -sMODULARIZE -sEXPORT_NAME=createOnnxFix -sENVIRONMENT=worker,node -sDYNAMIC_EXECUTION=0
  -sASSERTIONS=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sINVOKE_RUN=0
  -sEXPORTED_RUNTIME_METHODS=callMain,FS,WORKERFS -lworkerfs.js -lnodefs.js)

file(GLOB profiles CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/passes/targets/*.toml)
list(FILTER profiles EXCLUDE REGEX "/onnx\\.toml$")
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(STRINGS ${profile} title REGEX "^title = " LIMIT_COUNT 1)
  string(REGEX REPLACE "title = \"(.*)\"" "<option value=\"${name}\">\\1</option>" option "${title}")
  list(APPEND TARGET_OPTIONS "${option}")
endforeach()
list(SORT TARGET_OPTIONS CASE INSENSITIVE)
list(JOIN TARGET_OPTIONS "" TARGET_OPTIONS)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page page/*)
foreach(file IN LISTS files)
  configure_file(page/${file} ${site}/${file} @ONLY)
endforeach()

onnx_fix_licence(emscripten ${EMSCRIPTEN_ROOT_PATH}/LICENSE)
onnx_fix_licence(musl ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl/COPYRIGHT)
set(licences ${PROJECT_BINARY_DIR}/share/licenses/onnx-fix)
file(GLOB_RECURSE files RELATIVE ${licences} ${licences}/*)
file(WRITE ${site}/licences.txt "onnx-fix, and the libraries in it, are under these licences.\n")
foreach(file IN LISTS files)
  file(READ ${licences}/${file} text)
  file(APPEND ${site}/licences.txt "\n===== ${file}\n\n${text}")
endforeach()
