#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/platform/shared_library.h"
#include "lib/verify/array.h"

// The C APIs of the runtimes, besides ONNX Runtime, that --verify can run a model in. A runtime may
// abort, so only a child process calls into one. Failures are thrown as std::runtime_error, with
// the runtime's message.

namespace onnx_fix::verify {

/// A loaded model, as a function from its inputs to its outputs.
using LoadedModel = std::function<std::vector<Datum>(const std::vector<Datum>& inputs)>;

/// How to find a runtime's library, and to tell that it is usable.
struct RuntimeLibrary {
  /// "x" for libx.so.
  std::string_view stem;
  /// Where the Python package keeps it, below site-packages.
  std::string_view package_folder;
  /// The environment variable that names the library or its folder.
  const char* variable = nullptr;
  /// Throws if the library lacks a part of the API that is needed.
  std::string (*version)(const std::string& library) = nullptr;
};

struct RuntimeApi {
  /// The value of `runtime` in a profile, and the name of the Python package.
  std::string_view name;
  std::string_view title;
  RuntimeLibrary library;
  /// Whether tensors of this type can be passed to and from a model.
  bool (*can_pass)(DType) = nullptr;
  /// `outputs` names all the model's outputs, in order.
  LoadedModel (*load)(const std::string& library, const std::string& path,
                      const std::vector<std::string>& outputs) = nullptr;
};

const RuntimeApi& openvino_api();
const RuntimeApi& tract_api();

/// Calls a C function whose parameters have exactly the types of these arguments. This keeps the
/// runtimes' headers out of the build.
template <class Result, class... Args>
Result call_in(const std::string& library, const char* function, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(platform::load_function(library, function))(args...);
}

/// Copies a tensor out of a runtime's memory.
inline Array copy_array(DType dtype, const Ints& dims, const void* data) {
  Array array{.dtype = dtype, .dims = dims};
  if (const std::size_t size = byte_size(dtype, dims).value_or(0); size > 0)
    array.bytes.assign(static_cast<const char*>(data), size);
  return array;
}

}  // namespace onnx_fix::verify
