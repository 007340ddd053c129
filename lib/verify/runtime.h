#pragma once

#include <string>

namespace onnx_fix::verify {

/// An ONNX Runtime library that is known to load.
struct Runtime {
  std::string library;
  std::string version;
};

/// `setting` is the library or a folder that holds it. If it is empty, the search goes on to
/// ONNX_FIX_ONNXRUNTIME, this program's folder, Python's packages and the system's libraries.
/// Throws Error, saying how to get one.
Runtime find_runtime(std::string setting);

}  // namespace onnx_fix::verify
