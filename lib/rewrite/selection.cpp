#include "lib/rewrite/selection.h"

#include <algorithm>

#include "lib/graph/miswired.h"

namespace onnx_fix {
namespace {

/// A runtime looks up and types the nodes of every branch, but does not check their shapes.
bool would_load(Node node) {
  return node.schema() != nullptr &&
         (node.fault() == nullptr || node.fault()->kind == Fault::Kind::shape);
}

}  // namespace

bool is_named_by(const Rule& rule, const Profile& profile) {
  return profile.names_rule(rule.is_about_kernels ? "" : rule.name);
}

bool is_selected(const Rule& rule, const Settings& settings) {
  if (any_glob_matches(settings.ignore, rule.name)) return false;
  if (any_glob_matches(settings.extend_select, rule.name)) return true;
  if (rule.is_demanded != nullptr && rule.is_demanded(settings)) return true;
  if (!settings.select.empty()) return any_glob_matches(settings.select, rule.name);
  return !rule.opt_in || (settings.target && is_named_by(rule, *settings.target));
}

std::string_view why_hidden(Node node, const Rule& rule) {
  if (node.fault() != nullptr && is_miswired(node)) return "the node is too damaged to rebuild";
  const bool reads_intent = rule.phase == Phase::intent;
  if (reads_intent && node.role() == Role::helper) return "the node is a part of another repair";
  if ((reads_intent || rule.is_workaround) && node.role() != Role::original &&
      node.built_by(rule.name)) {
    return "the rule built this node";
  }
  const bool is_about_results =
      rule.phase > Phase::raise_opset && rule.phase <= Phase::target && rule.phase != Phase::types;
  if (is_about_results && node.graph().is_unreachable() && would_load(node))
    return "the node is in a branch that never runs";
  return {};
}

}  // namespace onnx_fix
