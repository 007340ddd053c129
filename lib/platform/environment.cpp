#include "lib/platform/environment.h"

#include <algorithm>
#include <cstdlib>

namespace onnx_fix::platform {

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): one thread
  return value == nullptr ? "" : value;
}

std::vector<std::string> folders_in_variable(const char* name) {
#ifdef _WIN32
  constexpr char separator = ';';
#else
  constexpr char separator = ':';
#endif
  const std::string value = environment_variable(name);
  std::vector<std::string> folders;
  for (std::size_t start = 0; start < value.size();) {
    const std::size_t end = std::min(value.find(separator, start), value.size());
    if (end > start) folders.push_back(value.substr(start, end - start));
    start = end + 1;
  }
  return folders;
}

}  // namespace onnx_fix::platform
