# The packages hold bin/onnx-fix and share/{licenses,bash-completion,zsh}.
set(share ${PROJECT_BINARY_DIR}/share)

set(runnable $<TARGET_FILE:onnx-fix>)
if(ONNX_FIX_NATIVE_BUILD)
  set(runnable ${ONNX_FIX_NATIVE_BUILD}/onnx-fix)
endif()

function(onnx_fix_install scripts data)
  install(TARGETS onnx-fix DESTINATION ${scripts} ${ARGN})
  if(LINUX AND NOT ONNX_FIX_SYSTEM_LIBRARIES)
    # conda's compiler adds a path into its own environment. Only the copy loses it, since the
    # binary in the tree finds ONNX Runtime by it.
    install(CODE "
      set(copy [[${scripts}/onnx-fix]])
      cmake_path(ABSOLUTE_PATH copy BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
      file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${copy}\")" ${ARGN})
  endif()
  install(CODE "
    file(MAKE_DIRECTORY [[${share}/bash-completion/completions]] [[${share}/zsh/site-functions]])
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${runnable}]] completions bash
      OUTPUT_FILE [[${share}/bash-completion/completions/onnx-fix]])
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${runnable}]] completions zsh
      OUTPUT_FILE [[${share}/zsh/site-functions/_onnx-fix]])" ${ARGN})
  install(DIRECTORY ${share} DESTINATION ${data} ${ARGN})
endfunction()

onnx_fix_install(bin .)
if(SKBUILD)
  onnx_fix_install(${SKBUILD_SCRIPTS_DIR} ${SKBUILD_DATA_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()

string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_SYSTEM_NAME)
set(CPACK_GENERATOR TGZ)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
endif()
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_OUTPUT_FILE_PREFIX ${PROJECT_SOURCE_DIR}/dist)
include(CPack)
