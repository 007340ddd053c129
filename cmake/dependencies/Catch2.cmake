# Catch2 3.13.0
onnx_fix_fetch(catch2 symusic-0.6.0.tar.gz
  2290a4dd8adb77e6f9b66b75ee47182e426f63d34d83b8741bccc6f8bb49ceae symusic-0.6.0/3rdparty/Catch2)
set(CATCH_CONFIG_DEFAULT_REPORTER console)
set(CATCH_CONFIG_CONSOLE_WIDTH 100)
configure_file(${catch2}/src/catch2/catch_user_config.hpp.in ${catch2}/src/catch2/catch_user_config.hpp)
onnx_fix_foreign_library(catch2 Catch2::Catch2 ${catch2}/src)
file(GLOB_RECURSE sources ${catch2}/src/*.cpp)
onnx_fix_compile_together(catch2 main 0 sources "catch_main")
onnx_fix_compile_together(catch2 all 0 sources ".+")
add_library(Catch2::Catch2WithMain ALIAS catch2)
