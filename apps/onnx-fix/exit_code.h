#pragma once

#include <cstdint>

namespace onnx_fix::cli {

/// A run exits with the highest of its models'.
enum class ExitCode : std::uint8_t {
  success = 0,
  findings = 1,  // errors remain or were found, or --diff has something to show
  failure = 2,   // usage, unreadable input, failed verification or an internal fault
};

}  // namespace onnx_fix::cli
