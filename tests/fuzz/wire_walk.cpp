// Any bytes: the loader and protobuf's own parser must agree on them.

#include <fmt/format.h>

#include <cstdlib>

#include "lib/io/not_a_model.h"
#include "tests/io/agreement.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnx_fix;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Every tensor counts as large, so that small inputs reach all of the loader.
  const testing::Agreement agreement = testing::compare_with_protobuf(bytes, 1);
  if (!agreement.difference.empty()) {
    fmt::print(stderr, "{}\n", agreement.difference);
    std::abort();
  }
  io::Source source(bytes);
  if (io::explain_not_a_model(source, nullptr).empty()) std::abort();
  return 0;
}
