#include "lib/rewrite/assumptions.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/rewrite/pass_manager.h"

namespace onnx_fix {

bool goes_by(Node node, std::string_view glob) {
  return (!node.name().empty() && glob_matches(glob, node.name())) ||
         std::ranges::any_of(node.outputs(), [&](Value output) {
           return output && glob_matches(glob, output.name());
         });
}

bool is_about(const Assumption& assumption, Node node) {
  return node.is_as_exported() && goes_by(node, assumption.glob);
}

std::vector<Finding> unmatched_assumptions(const Model& model, const Settings& settings) {
  std::vector<Finding> findings;
  for (const Assumption& assumption : settings.assumptions) {
    // One that a repair has already met is satisfied.
    const bool matches = std::ranges::any_of(model.graphs(), [&](Graph graph) {
      return std::ranges::any_of(graph.nodes(),
                                 [&](Node node) { return goes_by(node, assumption.glob); });
    });
    if (matches) continue;
    findings.push_back(
        {.rule = std::string(unmatched_assumption_rule),
         .severity = Severity::warning,
         .message = fmt::format("--assume \"{}\" matches no node or output name", assumption.glob),
         .hint = "use the name that a finding gives for the node",
         .evidence = Evidence::assumption});
  }
  return findings;
}

}  // namespace onnx_fix
