#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/rewrite/rule.h"

namespace onnx_fix {

struct RunResult {
  std::vector<Finding> findings;
  /// False means that the input's own bytes are the result.
  bool changed = false;
  /// The graph outputs that a repair which changes results reaches.
  std::vector<std::string> corrected_outputs;
  /// What could not be checked because the model has lost its metadata; usually empty.
  std::string unchecked;

  struct Timing {
    std::string stage;
    double seconds = 0;
  };
  std::vector<Timing> timings;
};

/// The names that findings have when no rule made them. They cannot be deselected.
inline constexpr std::string_view validator_rule = "model-invalid";
inline constexpr std::string_view unmatched_assumption_rule = "assumption-unmatched";

bool is_selected(const Rule& rule, const Settings& settings);

/// Runs the selected rules in order, then the validator, and leaves the result in the model's
/// proto. Throws InternalError, naming the rule, if a repair brought in a fault.
RunResult run_passes(Model& model, std::span<const Rule> rules, const Settings& settings);

}  // namespace onnx_fix
