#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/verify/array.h"
#include "lib/verify/runtime_error.h"
#include "lib/verify/settings.h"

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
  /// Null unless that set ran and the value was fetched.
  [[nodiscard]] const Datum* value(std::size_t set, const std::string& name) const {
    return ran(set) ? find_datum(runs[set].values, name) : nullptr;
  }
};

struct Session {
  std::string path;
  /// The graph outputs to read.
  std::vector<std::string> fetched;
  /// Whether the runtime may fuse and remove nodes, as it does by default.
  bool optimizes = true;
  /// Replaces a value by less, before it is sent out of the child process. May be empty.
  std::function<void(Datum&)> summarize;
};

/// Runs a model in ONNX Runtime on each set, in a child process. A set that crashes the runtime
/// fails alone.
Execution execute(const Session& session, std::span<const DataSet> sets,
                  const VerifySettings& settings);
/// The same in the target's runtime, which must be installed. `outputs` names all the model's.
Execution execute_in_target(const std::string& path, const std::vector<std::string>& outputs,
                            std::span<const DataSet> sets, const VerifySettings& settings);

}  // namespace onnx_fix::verify
