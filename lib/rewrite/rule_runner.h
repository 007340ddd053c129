#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/rewrite/explanations.h"
#include "lib/rewrite/finding_log.h"
#include "lib/rewrite/pass_manager.h"
#include "lib/validate/validator.h"

namespace onnx_fix {

/// Shows one rule at a time the whole model, and commits the repairs that the settings allow.
class RuleRunner {
 public:
  RuleRunner(Model& model, const Pipeline& pipeline, const Settings& settings,
             const Validator& validator, FindingLog& log, Explanations& explanations);

  /// Runs the rule at that position of the pipeline. Returns the nodes of the input at which it
  /// repaired something, with a null one for a repair of a whole graph or model.
  std::set<const NodeData*> run(std::size_t position);

  /// For when the graphs have changed in another way than by a repair.
  void forget_illegal_nodes() { illegal_nodes_.clear(); }

 private:
  using Repair = std::function<Outcome(Rewriter&)>;

  Legalizer& legalizer_for(const Profile& profile);
  const std::vector<IllegalNode>& illegal_nodes(const Profile& profile);

  void visit_graph(Graph graph);
  void visit_illegal_nodes();
  void attempt(Graph graph, Node node, const Repair& repair);
  /// False if no profile that counts has the defect which the outcome works around.
  bool applies_to_target(const Outcome& outcome, bool& is_advice) const;
  void make_valid(Rewriter& rewriter, Outcome& outcome) const;
  [[nodiscard]] Finding to_finding(Outcome& outcome, bool is_advice) const;
  void log_limits_met(const Rewriter& rewriter, const Finding& repair, Graph graph, Node node);

  Model& model_;
  const Pipeline& pipeline_;
  const Settings& settings_;
  const Validator& validator_;
  FindingLog& log_;
  Explanations& explanations_;

  const Profile& target_;
  /// Null unless the target shows another's objections as warnings.
  const Profile* advised_;
  std::map<const Profile*, Legalizer> legalizers_;
  /// Valid until the next repair.
  std::map<const Profile*, std::vector<IllegalNode>> illegal_nodes_;

  // For the rule in hand.
  std::size_t position_ = 0;
  const Rule* rule_ = nullptr;
  RuleContext context_;
  std::set<const NodeData*> repaired_;
};

}  // namespace onnx_fix
