set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-conda-linux-gnu-g++)
# This qemu also runs the programs that the tests start.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-execve-aarch64)
