# Zig is a Clang that comes with the headers of macOS's C library.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
find_program(ZIG python-zig REQUIRED)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target aarch64-macos.13.0)
# Without these, Zig adds debug information to all code, and checks to code that is not optimised.
set(CMAKE_CXX_FLAGS_INIT "-g0 -fno-sanitize=undefined")
# Its float.h can be included only once, so it comes first and whole.
string(APPEND CMAKE_CXX_FLAGS_INIT " -U__STRICT_ANSI__ -include float.h")
set(CMAKE_EXE_LINKER_FLAGS_INIT -s)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "${ZIG} ar qcs <TARGET> <OBJECTS>")
# CMake insists on these two, and the binary needs neither.
find_program(CMAKE_INSTALL_NAME_TOOL true)
find_program(CMAKE_STRIP true)
