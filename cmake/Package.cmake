# A plain install gives the binary alone. The components `tarball` and `wheel` stand alone:
#
#   bin/onnx-fix   libexec/onnx-fix/*.so   share/{licenses,bash-completion,zsh}
install(TARGETS onnx-fix)

# The folders are relative to the prefix, or absolute.
function(onnx_fix_bundle component scripts data)
  install(CODE "
    cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${scripts}]] OUTPUT_VARIABLE scripts)
    cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${data}]] OUTPUT_VARIABLE data)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
      [[${ONNX_FIX_ENVIRONMENT}bin/python]] -I [[${PROJECT_SOURCE_DIR}/packaging/bundle.py]]
      [[$<TARGET_FILE:onnx-fix>]] [[${ONNX_FIX_ENVIRONMENT}]] \"\${scripts}\" \"\${data}\")"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

onnx_fix_bundle(tarball bin .)
if(SKBUILD)
  onnx_fix_bundle(wheel ${SKBUILD_SCRIPTS_DIR} ${SKBUILD_DATA_DIR})
endif()

string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_SYSTEM_NAME)
set(CPACK_GENERATOR TGZ)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} tarball /)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_OUTPUT_FILE_PREFIX ${PROJECT_SOURCE_DIR}/dist)
include(CPack)
