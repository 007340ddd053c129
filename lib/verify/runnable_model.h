#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/graph/model.h"
#include "lib/io/model_file.h"
#include "lib/verify/execute.h"
#include "lib/verify/interface.h"

namespace onnx_fix::verify {

/// Where and why the runtime gave up.
struct Failure {
  /// Null if it cannot be told.
  Node node;
  std::string cause;
  /// The model runs once the runtime's optimizer is off.
  bool is_optimizers = false;
};

/// A model file with its index, which runs in ONNX Runtime and traces failures to its nodes.
class RunnableModel {
 public:
  /// Throws Error.
  RunnableModel(const std::string& path, const VerifySettings& settings);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Interface& interface() const { return interface_; }
  [[nodiscard]] bool computes_in_float16() const { return computes_in_float16_; }

  /// Gives the outputs as a user of the CPU runtime gets them.
  [[nodiscard]] Execution run_as_deployed(std::span<const DataSet> sets) const;
  /// Fails where run_as_deployed() does, but rounds float16 as a GPU would, and also gives the
  /// `inner` values of the main graph. Throws Error if only the deployed form runs.
  [[nodiscard]] Execution run(std::span<const DataSet> sets,
                              const std::vector<std::string>& inner = {}) const;
  /// `error` is what loading gave, or what running on `set` did.
  [[nodiscard]] Failure trace(const RuntimeError& error, const DataSet& set) const;

 private:
  [[nodiscard]] Node node_named(const std::string& name) const;

  std::string path_;
  const VerifySettings& settings_;
  io::ModelFile file_;
  Model model_;
  Interface interface_;
  std::vector<std::string> outputs_;
  bool computes_in_float16_ = false;
};

}  // namespace onnx_fix::verify
