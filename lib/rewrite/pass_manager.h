#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/rewrite/model_facts.h"
#include "lib/rewrite/rule.h"
#include "lib/rewrite/selection.h"

namespace onnx_fix {

struct RunResult {
  std::vector<Finding> findings;
  /// False means that the input's own bytes are the result.
  bool changed = false;
  /// The graph outputs that a repair which changes results reaches.
  std::vector<std::string> corrected_outputs;
  ModelFacts facts;

  /// For --explain: one sentence for each rule that had to do with such a node.
  std::vector<std::string> explanations;

  struct Timing {
    std::string stage;
    double seconds = 0;
  };
  std::vector<Timing> timings;
};

/// The names that findings have when no rule made them. They cannot be deselected.
inline constexpr std::string_view validator_rule = "model-invalid";
inline constexpr std::string_view unmatched_assumption_rule = "assumption-unmatched";

/// Everything that is particular to the rules, which lib/ does not know.
struct Pipeline {
  /// Sorted by phase.
  std::span<const Rule> rules;
  std::span<const Lowering> lowerings;
  /// A built-in profile, by name. "onnx" is the specification's.
  const Profile& (*profile)(std::string_view name) = nullptr;
};

/// Runs the selected rules until none has more to repair, then the validator, and leaves the result
/// in the model's proto. Throws InternalError, naming the rule, if a repair brought in a fault.
RunResult run_passes(Model& model, const Pipeline& pipeline, const Settings& settings);

}  // namespace onnx_fix
