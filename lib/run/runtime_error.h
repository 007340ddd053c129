#pragma once

#include <string>
#include <string_view>
#include <tuple>

namespace onnx_fix::verify {

struct RuntimeError {
  /// The name of the node that the runtime blames; empty if it names none.
  std::string node;
  /// One line, without the runtime's own source files and function signatures.
  std::string text;
};

RuntimeError parse_runtime_error(std::string_view message);

inline auto members_of(RuntimeError& error) { return std::tie(error.node, error.text); }

}  // namespace onnx_fix::verify
