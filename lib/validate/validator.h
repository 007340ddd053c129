#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "lib/graph/model.h"

namespace onnx_fix {

struct Problem {
  Graph graph;
  Node node;
  std::string message;
  std::string hint;
  /// The input did not have this problem, so a repair caused it. `blamed` names the rule, if known.
  bool is_new = false;
  std::string_view blamed;
};

/// Checks a repaired model against the specification, and against its state at load.
class Validator {
 public:
  /// Construct it before any repair.
  explicit Validator(const Model& model);
  /// What is wrong with the nodes of a repair, and was not wrong before.
  [[nodiscard]] std::optional<std::string> objection_to(const Nodes& built) const;
  /// The model's proto must be up to date.
  [[nodiscard]] std::vector<Problem> validate(bool changed) const;

 private:
  const Model& model_;
  std::string loaded_proto_;
  std::vector<std::string> interface_;
  std::unordered_set<const NodeData*> unsound_at_load_;
};

}  // namespace onnx_fix
