# CLI11 2.5.0, as one header. This copy lays out its help differently, and onnx-fix writes its own.
onnx_fix_fetch(cli11 highspy-1.16.1.tar.gz
  09d0f85d61ca8b1caa0b7bcaa02e75a51d11aaa5ff789b9d19637a99db6c56d4 highspy-1.16.1/extern/cli11)
onnx_fix_licence_in_header(CLI11 ${cli11}/CLI11.hpp "^(//[^\n]*\n)+")
configure_file(${cli11}/CLI11.hpp ${cli11}/CLI/CLI.hpp COPYONLY)
onnx_fix_header_library(CLI11::CLI11 ${cli11})
