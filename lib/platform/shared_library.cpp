#include "lib/platform/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

namespace onnx_fix::platform {

void* load_function(const std::string& library, const char* name) {
  void* handle = ::dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* function = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (function != nullptr) return function;
  const char* cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): one thread
  throw std::runtime_error(cause == nullptr ? "it cannot be loaded" : cause);
}

std::vector<std::string> library_names(std::string_view stem) {
  return {fmt::format("lib{}.so.1", stem), fmt::format("lib{}.so", stem)};
}

bool is_library_file(std::string_view file_name, std::string_view stem) {
  return file_name.starts_with(fmt::format("lib{}.so", stem));
}

}  // namespace onnx_fix::platform
