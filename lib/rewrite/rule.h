#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lib/rewrite/outcome.h"
#include "lib/rewrite/rewriter.h"

// The one header that a rule needs.

namespace onnx_fix {

/// Rules run by phase, and within a phase in the order of their table.
enum class Phase : std::uint8_t {
  /// Whether the file can be taken at its word. An error that stays here ends the run.
  premises,
  /// What everything after it relies on: imports, order, and the form of each node.
  structure,
  /// A conversion to a newer opset, so that repairs can use its operators.
  raise_opset,
  /// What the recorded call, or the user, asked for. These rules are not shown helper nodes.
  intent,
  /// Shapes that ONNX reads in another way than the exporter meant them.
  shapes,
  types,
  /// Sizes that were frozen to the example's, and those that a flag sets.
  sizes,
  precision,
  /// A conversion to an older opset, once the exporter's forms have been read.
  lower_opset,
  /// What the target lacks or computes wrongly.
  target,
  style,
  cleanup,
};

struct Rule {
  /// Kebab-case, subject first, naming the fault.
  std::string_view name;
  /// One line for the list of rules.
  std::string_view summary;
  /// What a count of its findings is called, where that reads better than the summary.
  std::string_view plural;
  /// Set by the table that lists the rule.
  Phase phase = Phase::intent;
  Severity severity = Severity::error;
  Evidence evidence = Evidence::specification;
  /// Whether the repair alters what a model that ran computes.
  bool changes_results = false;
  /// Runs only when selected by name, or under a target that `implied_by` lists.
  bool opt_in = false;
  std::vector<Target> implied_by;
  /// Whether a flag asks for this rule, which then runs even if --select leaves it out.
  bool (*is_demanded)(const Settings&) = nullptr;

  /// The operators, of any domain, that `on_node` is called for. Empty means all.
  std::vector<std::string_view> ops;
  // A rule sets one or more. The manager visits every subgraph and function.
  Outcome (*on_node)(Node, Rewriter&) = nullptr;
  Outcome (*on_graph)(Graph, Rewriter&) = nullptr;
  Outcome (*on_model)(Model&, Rewriter&) = nullptr;
};

}  // namespace onnx_fix
