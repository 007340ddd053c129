#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace onnx_fix::verify {

/// A runtime that a Runner can start.
struct Runtime {
  enum class Kind : std::uint8_t { onnxruntime, built_in_runner, users_runner };
  Kind kind = Kind::onnxruntime;
  /// ONNX Runtime's library, the name of a file in runners/, or the path of the user's.
  std::string source;
  /// For messages, until the runtime has given its own.
  std::string title;
  /// The onnx-fix that loads ONNX Runtime, or the Python for a runner. Empty if there is none.
  std::string program;
};

/// Finds a library that loads. `setting` is the library or a folder that holds it. If it is empty,
/// the search goes on to ONNX_FIX_ONNXRUNTIME, this program's folder, Python's packages and the
/// system's libraries. `program` is this one by default. Throws Error, saying how to get one.
Runtime find_onnxruntime(std::string setting, std::string program = {});

/// For the `runtime` of a profile. Nothing if runners/ has no such file.
std::optional<Runtime> built_in_runner(std::string_view name, std::string_view title);
/// Throws Error if there is no such file, or no Python.
Runtime users_runner(const std::string& path);

/// The text of a file in runners/. Empty if there is none.
std::string_view runner_source(std::string_view name);

}  // namespace onnx_fix::verify
