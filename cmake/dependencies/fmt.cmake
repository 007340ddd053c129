onnx_fix_fetch(fmt cmeel_fmt-12.2.0.tar.gz
  d1db3a58ba814a27344728780c26e1d1bceeb48d8c0da6c79caa00a8c77db0ca cmeel_fmt-12.2.0/fmt)
onnx_fix_licence(fmt ${fmt}/LICENSE)
onnx_fix_foreign_library(fmt fmt::fmt ${fmt}/include)
target_sources(fmt PRIVATE ${fmt}/src/format.cc)
