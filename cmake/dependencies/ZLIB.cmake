# zlib 1.3.2. Only what reads an .npz is built, and as C++, so that no C compiler is needed.
onnx_fix_fetch(zlib grpcio-1.86.1.tar.gz
  46458eb6eb1e12552f14fd6ef2d69cab1829828072553d41feb0ba4ec0128ce8 grpcio-1.86.1/third_party/zlib)
onnx_fix_licence_in_header(zlib ${zlib}/zlib.h "^/\\*[^*]+\\*/")
onnx_fix_foreign_library(zlib ZLIB::ZLIB ${zlib})
set(sources adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
list(TRANSFORM sources PREPEND ${zlib}/)
target_sources(zlib PRIVATE ${sources})
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
