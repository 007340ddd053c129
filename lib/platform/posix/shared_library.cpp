#include "lib/platform/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <stdexcept>

#include "lib/platform/path.h"

namespace onnx_fix::platform {

void* load_function(const std::string& library, const char* name) {
  // A library looks for its own libraries beside the path that it was opened by.
  const std::string file = has_root(library) ? real_path(library).value_or(library) : library;
  void* handle = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* function = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (function != nullptr) return function;
  const char* cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): one thread
  throw std::runtime_error(cause == nullptr ? "it cannot be loaded" : cause);
}

std::vector<std::string> library_names(std::string_view stem) {
#ifdef __APPLE__
  return {fmt::format("lib{}.1.dylib", stem), fmt::format("lib{}.dylib", stem)};
#else
  return {fmt::format("lib{}.so.1", stem), fmt::format("lib{}.so", stem)};
#endif
}

bool is_library_file(std::string_view file_name, std::string_view stem) {
#ifdef __APPLE__
  return file_name.starts_with(fmt::format("lib{}.", stem)) && file_name.ends_with(".dylib");
#else
  return file_name.starts_with(fmt::format("lib{}.so", stem));
#endif
}

}  // namespace onnx_fix::platform
