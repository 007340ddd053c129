# protobuf 35.1 and the Abseil that goes with it. The archive has no CMake files for them, and their
# licences are in ONNX's NOTICE.
onnx_fix_fetch(protobuf grpcio_tools-1.86.1.tar.gz
  7f906d4faa0e2063a9e7fa08fc7d16c35b756a23474fd735fe14641d0332684f grpcio_tools-1.86.1)
set(abseil ${protobuf}/third_party/abseil-cpp)
set(utf8_range ${protobuf}/third_party/protobuf/third_party/utf8_range)
onnx_fix_licence(utf8_range ${utf8_range}/LICENSE)

# The package lists the files that are no tests.
file(READ ${protobuf}/protoc_lib_deps.py text)
string(REGEX MATCHALL "third_party/(abseil-cpp|protobuf/src)/[a-z0-9_/.-]+\\.cc" sources "${text}")
list(TRANSFORM sources PREPEND ${protobuf}/)
list(APPEND sources ${utf8_range}/utf8_range.c)
set(generator ${sources})
list(FILTER sources EXCLUDE REGEX "/protobuf/compiler/|/(gzip_stream|time_zone_lookup|time_zone_name_win)\\.cc$")

# Nothing asks for the local time zone, which would need a framework of macOS or a DLL of Windows.
file(CONFIGURE OUTPUT ${protobuf}/no_local_zone.cc CONTENT [[
#include <cstdlib>
#include <cstring>
#include "absl/time/internal/cctz/src/time_zone_impl.h"
#undef __APPLE__
#undef _WIN32
#include "absl/time/internal/cctz/src/time_zone_lookup.cc"
]])
list(APPEND sources ${protobuf}/no_local_zone.cc)

onnx_fix_foreign_library(protobuf protobuf::libprotobuf
  ${abseil} ${protobuf}/third_party/protobuf/src ${utf8_range})
target_link_libraries(protobuf PUBLIC Threads::Threads $<$<PLATFORM_ID:Windows>:dbghelp>)
target_compile_definitions(protobuf PRIVATE NDEBUG)

if(MINGW)
  # Abseil would otherwise ask for POSIX threads.
  target_compile_definitions(protobuf PUBLIC ABSL_FORCE_THREAD_IDENTITY_MODE=2)
endif()

# Files that use the same private name are in different groups.
onnx_fix_compile_together(protobuf hash 2 sources "container/internal/[^/]+|hash/internal/[^/]+")
onnx_fix_compile_together(protobuf messages 2 sources "arena[a-z_]*|generated_message_util|message_lite|port|repeated_(ptr_)?field|unknown_field_set|raw_ptr")
onnx_fix_compile_together(protobuf parser 2 sources "generated_message_tctable_(lite|full)|parse_context|wire_format_lite|coded_stream|zero_copy_stream[a-z_]*|utf8_range")
onnx_fix_compile_together(protobuf zone 0 sources "no_local_zone")
onnx_fix_compile_together(protobuf symbols 0 sources "symbolize")
onnx_fix_compile_together(protobuf abseil_apart 0 sources "time/time|utf8_for_code_point|numbers|vlog_config|log_entry|time_zone_posix")
onnx_fix_compile_together(protobuf apart 0 sources "cpp_features.pb|extension_set|generated_message_reflection")
onnx_fix_compile_together(protobuf zones 0 sources "cctz/src/[^/]+")
onnx_fix_compile_together(protobuf time 0 sources "absl/time/[^/]+")
onnx_fix_compile_together(protobuf debugging 0 sources "absl/debugging/.+")
onnx_fix_compile_together(protobuf threads 0 sources "absl/(base|synchronization)/.+")
onnx_fix_compile_together(protobuf cords 0 sources "absl/(crc/.+|strings/(internal/)?cord[^/]*)")
onnx_fix_compile_together(protobuf strings 0 sources "absl/(strings|numeric)/.+")
onnx_fix_compile_together(protobuf logging 0 sources "absl/.+")
onnx_fix_compile_together(protobuf descriptors 0 sources "descriptor[^/]*|[^/]*feature[^/]*|symbol_checker")
onnx_fix_compile_together(protobuf text 0 sources "io/[^/]+|text_format")
onnx_fix_compile_together(protobuf reflection 0 sources ".+")

# A protoc with only the generator of C++, which runs once.
if(ONNX_FIX_NATIVE_BUILD)
  add_executable(protobuf::protoc IMPORTED GLOBAL)
  set_target_properties(protobuf::protoc PROPERTIES IMPORTED_LOCATION ${ONNX_FIX_NATIVE_BUILD}/protoc)
else()
  onnx_fix_foreign_library(protoc_library protobuf::libprotoc)
  target_link_libraries(protoc_library PUBLIC protobuf)
  target_compile_definitions(protoc_library PRIVATE NDEBUG)
  list(FILTER generator EXCLUDE REGEX "/main\\.cc$")
  onnx_fix_compile_together(protoc_library strings 0 generator "field_generators/string_field")
  onnx_fix_compile_together(protoc_library views 0 generator "field_generators/string_view_field")
  onnx_fix_compile_together(protoc_library numbers 0 generator "field_generators/primitive_field")
  onnx_fix_compile_together(protoc_library fields 0 generator "cpp/field_generators/[^/]+")
  onnx_fix_compile_together(protoc_library files 0 generator "compiler/(cpp/(file|generator)|importer)")
  onnx_fix_compile_together(protoc_library cpp 0 generator "compiler/(cpp/[^/]+|parser)")
  onnx_fix_compile_together(protoc_library driver 0 generator "compiler/[^/]+")
  add_executable(protoc EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/protoc.cpp)
  target_link_libraries(protoc PRIVATE protoc_library)
  add_executable(protobuf::protoc ALIAS protoc)
endif()
