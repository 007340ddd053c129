#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/verify/array.h"
#include "lib/verify/interface.h"
#include "lib/verify/runtime.h"

namespace onnx_fix::verify {

struct Execution {
  enum class End : std::uint8_t { ran, not_loaded, not_run, timed_out };
  End end = End::ran;
  /// The runtime's words, or how its process ended.
  std::string cause;
  /// For each set that ran.
  std::vector<std::vector<Datum>> outputs;

  [[nodiscard]] bool ran() const { return end == End::ran; }
};

/// Runs a model on each set, in a child process that has `seconds` for all of it.
Execution execute(const Runtime& runtime, const std::string& path, const std::vector<DataSet>& sets,
                  const std::vector<Port>& outputs, double seconds);

}  // namespace onnx_fix::verify
