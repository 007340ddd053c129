#include "lib/rewrite/assumptions.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/rewrite/pass_manager.h"

namespace onnx_fix {
namespace {

bool names_match(const Assumption& assumption, Node node) {
  return (!node.name().empty() && glob_matches(assumption.glob, node.name())) ||
         std::ranges::any_of(node.outputs(), [&](Value output) {
           return output && glob_matches(assumption.glob, output.name());
         });
}

}  // namespace

bool is_about(const Assumption& assumption, Node node) {
  return node.is_as_exported() && names_match(assumption, node);
}

std::vector<Finding> unmatched_assumptions(const Model& model, const Settings& settings) {
  std::vector<Finding> findings;
  for (const Assumption& assumption : settings.assumptions) {
    // One that a repair has already met is satisfied.
    const bool matches = std::ranges::any_of(model.graphs(), [&](Graph graph) {
      return std::ranges::any_of(graph.nodes(),
                                 [&](Node node) { return names_match(assumption, node); });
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
