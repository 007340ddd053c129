# CMake reads this before it fills its cache, so the command line and the presets overrule it.
set(CMAKE_BUILD_TYPE_INIT Release)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE_INIT "${CMAKE_CXX_FLAGS_RELEASE_INIT}")
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of a folder together")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
