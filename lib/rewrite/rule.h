#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lib/rewrite/outcome.h"
#include "lib/rewrite/rewriter.h"

namespace onnx_fix {

/// A node that a profile does not take.
struct IllegalNode {
  Node node;
  Objections objections;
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
  /// Runs only when selected by name, or under a target whose profile names it.
  bool opt_in = false;
  /// For an opt-in rule: the built-in profile that it follows when the target's does not name it.
  std::string_view default_target;
  /// What it finds by Evidence::runtime is repaired only under a target whose profile lists the
  /// rule as a workaround.
  bool is_workaround = false;
  /// It takes the objections that name no rule, so any profile that lacks something names it.
  bool is_about_kernels = false;
  /// Its repair pins sizes, which can leave a model invalid through no fault of a rule.
  bool pins_sizes = false;
  /// What it cannot repair is why a model with pinned sizes is invalid.
  bool explains_invalid_pin = false;
  /// Whether a flag asks for this rule, which then runs even if --select leaves it out.
  bool (*is_demanded)(const Settings&) = nullptr;

  /// The operators, of any domain, that `on_node` is called for. Empty means all.
  std::vector<std::string_view> ops;
  // A rule sets one or more. The manager visits every subgraph and function.
  Outcome (*on_node)(Node, Rewriter&) = nullptr;
  Outcome (*on_graph)(Graph, Rewriter&) = nullptr;
  Outcome (*on_model)(Model&, Rewriter&) = nullptr;
  // These get what the target's profile objects to, one node at a time or all at once.
  Outcome (*on_illegal_node)(const IllegalNode&, Rewriter&) = nullptr;
  Outcome (*on_illegal_nodes)(std::span<const IllegalNode>, Rewriter&) = nullptr;
};

}  // namespace onnx_fix
