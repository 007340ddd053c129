#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onnx_fix::verify {

struct RuntimeApi;

/// A runtime's library that is known to load.
struct Runtime {
  std::string library;
  std::string version;
};

/// Finds ONNX Runtime. `setting` is the library or a folder that holds it. If it is empty, the
/// search goes on to ONNX_FIX_ONNXRUNTIME, this program's folder, Python's packages and the
/// system's libraries. Throws Error, saying how to get one.
Runtime find_runtime(std::string setting);

/// The runtime that --target names, where that is not ONNX Runtime.
struct TargetRuntime {
  /// Null if models cannot be run in it here.
  const RuntimeApi* api = nullptr;
  Runtime installed;
  /// If they cannot, the reason as a clause.
  std::string why_absent;
};

/// Searches as find_runtime() does, for the `runtime` of a profile with this title. Nothing for
/// ONNX Runtime. Throws Error if an environment variable names a library that cannot be used.
std::optional<TargetRuntime> find_target_runtime(std::string_view runtime, std::string_view title);

}  // namespace onnx_fix::verify
