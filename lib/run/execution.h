#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "lib/data/array.h"
#include "lib/run/runtime_error.h"

namespace onnx_fix::verify {

/// A model on one set of inputs.
struct Run {
  std::optional<RuntimeError> error;
  std::vector<Datum> values;
};

struct Execution {
  std::optional<RuntimeError> load_error;
  bool timed_out = false;
  /// One for each set, unless the model did not load or time ran out.
  std::vector<Run> runs;

  [[nodiscard]] bool ran(std::size_t set) const { return set < runs.size() && !runs[set].error; }
  [[nodiscard]] bool ran_any() const {
    return std::ranges::any_of(runs, [](const Run& run) { return !run.error; });
  }
  /// Why that set did not run. Null if it did, or if time ran out.
  [[nodiscard]] const RuntimeError* error(std::size_t set) const {
    const auto& error = set < runs.size() ? runs[set].error : load_error;
    return error ? &*error : nullptr;
  }
  /// Null unless that set ran and the value was fetched.
  [[nodiscard]] const Datum* value(std::size_t set, const std::string& name) const {
    return ran(set) ? find_datum(runs[set].values, name) : nullptr;
  }
};

}  // namespace onnx_fix::verify
