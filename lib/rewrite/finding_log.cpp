#include "lib/rewrite/finding_log.h"

#include <algorithm>

#include "lib/graph/edit.h"

namespace onnx_fix {

void locate(Finding& finding, Graph graph, Node node) {
  // A node that a repair built is not in the user's file.
  const Node origin = node.origin();
  finding.scope = (origin ? origin.graph() : graph).scope();
  finding.op = origin.op();
  finding.node = edit::name_at_load(origin);
  if (origin) locate_in_python(finding, origin);
}

void FindingLog::reopen(std::size_t rule) {
  RuleFindings& own = by_rule_[rule];
  own.left.clear();
  own.left_at.clear();
  own.in_functions.clear();
}

void FindingLog::add(std::size_t rule, Finding finding, Graph graph, Node node) {
  RuleFindings& own = by_rule_[rule];
  const NodeData* origin = node.origin().data();
  if (!finding.fixed) own.left_at.insert(origin);

  // The specialised copies of a function are one function to the user.
  if (const Graph root = (node ? node.graph() : graph).root(); root.is_function()) {
    const auto key = std::tuple(origin, finding.fixed, finding.scope + '\n' + finding.message);
    if (own.in_functions.try_emplace(key, root).first->second != root) return;
  }
  (finding.fixed ? own.repaired : own.left).push_back({std::move(finding), origin});
}

void FindingLog::pin(std::size_t rule) {
  RuleFindings& own = by_rule_[rule];
  own.pinned.insert(own.pinned.end(), own.left.begin(), own.left.end());
}

Finding* FindingLog::last_repair(std::size_t rule) {
  auto& repaired = by_rule_[rule].repaired;
  return repaired.empty() ? nullptr : &repaired.back().finding;
}

bool FindingLog::has_left(std::size_t rule, Node node) const {
  return by_rule_[rule].left_at.contains(node.origin().data());
}

std::set<const NodeData*> FindingLog::nodes_with_errors() const {
  std::set<const NodeData*> nodes;
  for (const RuleFindings& own : by_rule_) {
    for (const Entry& entry : own.left) {
      if (entry.origin != nullptr && entry.finding.severity == Severity::error)
        nodes.insert(entry.origin);
    }
  }
  return nodes;
}

std::vector<Finding> FindingLog::findings() && {
  std::vector<Finding> all;
  for (RuleFindings& own : by_rule_) {
    for (Entry& entry : own.repaired) {
      if (!own.pinned.empty()) own.left_at.insert(entry.origin);
      all.push_back(std::move(entry.finding));
    }
    for (Entry& entry : own.left) all.push_back(std::move(entry.finding));
    for (Entry& entry : own.pinned) {
      if (own.left_at.insert(entry.origin).second) all.push_back(std::move(entry.finding));
    }
  }
  return all;
}

}  // namespace onnx_fix
