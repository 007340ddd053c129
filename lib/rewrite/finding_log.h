#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "lib/graph/graph.h"
#include "lib/rewrite/finding.h"

namespace onnx_fix {

/// Fills in where a finding is, in the user's file.
void locate(Finding& finding, Graph graph, Node node);

/// The findings of a run, by the position of their rule. A repair stays on record. A fault that
/// was left counts only if the rule finds it on its last visit.
class FindingLog {
 public:
  explicit FindingLog(std::size_t rules) : by_rule_(rules) {}

  /// Forgets what the rule has left, since it is about to look again.
  void reopen(std::size_t rule);
  void add(std::size_t rule, Finding finding, Graph graph, Node node);
  /// Keeps what the rule has left, even if it is not found again: a lowering can take the
  /// evidence of a fault away, and the fault stays.
  void pin(std::size_t rule);

  [[nodiscard]] Finding* last_repair(std::size_t rule);
  [[nodiscard]] bool has_left(std::size_t rule) const { return !by_rule_[rule].left.empty(); }
  [[nodiscard]] bool has_left(std::size_t rule, Node node) const;
  /// The nodes with an error that a rule has put better than the validator would.
  [[nodiscard]] std::set<const NodeData*> nodes_with_errors() const;
  [[nodiscard]] std::vector<Finding> findings() &&;

 private:
  struct Entry {
    Finding finding;
    const NodeData* origin = nullptr;
  };
  struct RuleFindings {
    std::vector<Entry> repaired;
    std::vector<Entry> left;
    std::vector<Entry> pinned;
    std::set<const NodeData*> left_at;
    /// What was found in functions, and in which copy first.
    std::map<std::tuple<const NodeData*, bool, std::string>, Graph> in_functions;
  };
  std::vector<RuleFindings> by_rule_;
};

}  // namespace onnx_fix
