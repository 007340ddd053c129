#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/instrument/excerpt.h"
#include "lib/instrument/open_model.h"
#include "lib/run/runner.h"

namespace onnx_fix::verify {

class Side;

/// What one side of a comparison gave on some sets of inputs.
struct Results : Execution {
  /// Null for test data.
  const Side* side = nullptr;
};

/// The values that the sets expect, as if a side had computed them.
Results expected_results(std::span<const DataSet> sets);

/// Where and why the runtime gave up.
struct Failure {
  /// Null if it cannot be told.
  Node node;
  std::string cause;
  /// The model runs once the runtime's optimizer is off.
  bool is_optimizers = false;
};

/// A model in a runtime.
class Side {
 public:
  Side(const OpenModel& file, Runner& runner) : file_(file), runner_(runner) {}

  [[nodiscard]] const OpenModel& file() const { return file_; }
  [[nodiscard]] const Model& model() const { return file_.model(); }
  [[nodiscard]] const Interface& interface() const { return file_.interface(); }
  [[nodiscard]] Runner& runner() const { return runner_; }
  [[nodiscard]] bool is_in_onnxruntime() const {
    return runner_.kind() == Runtime::Kind::onnxruntime;
  }

  /// Gives the outputs as a user of the runtime gets them.
  [[nodiscard]] Results run_as_deployed(std::span<const DataSet> sets) const;
  /// Fails where run_as_deployed() does. ONNX Runtime rounds float16 as a GPU would, and also gives
  /// the `inner` values of the main graph. Throws Error if only the deployed form runs.
  [[nodiscard]] Results run(std::span<const DataSet> sets,
                            const std::vector<std::string>& inner = {}) const;
  /// ONNX Runtime runs each node of an excerpt as it is written, without its optimizer.
  [[nodiscard]] Results run(const Excerpt& excerpt, std::span<const DataSet> sets) const;
  /// For ONNX Runtime. `error` is what loading gave, or what running on `set` did.
  [[nodiscard]] Failure trace(const RuntimeError& error, const DataSet& set) const;

 private:
  [[nodiscard]] Results run_node_by_node(std::span<const DataSet> sets, Values outputs) const;
  [[nodiscard]] Node node_named(const std::string& name) const;

  const OpenModel& file_;
  Runner& runner_;
};

/// Gives each float input the type that the model takes, and drops what it does not take.
std::vector<Datum> fitted_inputs(std::vector<Datum> inputs, const Interface& interface);

}  // namespace onnx_fix::verify
