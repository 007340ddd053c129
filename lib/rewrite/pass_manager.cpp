// Runs the rules in rounds, until one round repairs nothing.

#include "lib/rewrite/pass_manager.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"
#include "lib/graph/infer/specialize.h"
#include "lib/platform/error.h"
#include "lib/rewrite/assumptions.h"
#include "lib/rewrite/rule_runner.h"

namespace onnx_fix {
namespace {

/// Release 0.1 recorded no roles. What only a change of form built there still computes what the
/// exporter wrote.
void recover_roles(const Model& model, std::span<const Rule> rules) {
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      if (node.role() != Role::corrected || !node.metadata(role_metadata_key).empty()) continue;
      const auto did_more = [&](const Rule& rule) {
        return rule.phase != Phase::structure && rule.phase != Phase::raise_opset &&
               rule.phase != Phase::lower_opset && node.built_by(rule.name);
      };
      if (std::ranges::none_of(rules, did_more)) edit::assume_role(node, Role::rewritten);
    }
  }
}

class PassManager {
 public:
  PassManager(Model& model, const Pipeline& pipeline, const Settings& settings)
      : model_(model),
        rules_(pipeline.rules),
        settings_(settings),
        validator_(model),
        log_(rules_.size()),
        explanations_(model, settings.explain),
        runner_(model, pipeline, settings, validator_, log_, explanations_),
        last_seen_(rules_.size()) {}

  RunResult run() && {
    if (!premises_hold()) {
      edit::sync_proto(model_);
      return {.findings = std::move(log_).findings(), .changed = revision_ > 0};
    }
    result_.findings = unmatched_assumptions(model_, settings_);
    result_.facts = facts_of(model_);
    recover_roles(model_, rules_);
    explain_unselected_rules();

    while (run_round()) {
    }
    result_.changed = revision_ > 0;

    std::vector<Finding> problems;
    timed("validator", [&] { problems = validate(); });
    std::vector<Finding> findings = std::move(log_).findings();
    std::ranges::move(findings, std::back_inserter(result_.findings));
    std::ranges::move(problems, std::back_inserter(result_.findings));
    for (const Value output : result_.changed ? infer::corrected_outputs(model_) : Values{}) {
      result_.corrected_outputs.emplace_back(output.name());
    }
    result_.explanations = explanations_.sentences();
    return std::move(result_);
  }

 private:
  bool premises_hold() {
    for (std::size_t position = 0;
         position < rules_.size() && rules_[position].phase == Phase::premises; ++position) {
      run_rule(position);
      if (log_.has_left(position)) return false;
    }
    return true;
  }

  /// Returns whether it changed the model. Each stage may hide what the one before it reads, so it
  /// starts only once that one has nothing left to do.
  bool run_round() {
    // What the rules found in a function goes with it.
    if (regroup_functions(infer::drop_orphaned_functions)) ++revision_;
    const std::size_t start = revision_;
    regroup_functions(infer::specialize_functions);
    run_phases(Phase::structure, Phase::precision);
    if (revision_ != start) return true;

    run_phases(Phase::lower_opset, Phase::target);
    if (revision_ != start) {
      pin_faults_in_results();
      return true;
    }

    // Style alone is no reason to keep the copies of a function apart.
    regroup_functions(infer::fold_functions);
    run_phases(Phase::style, Phase::cleanup);
    return revision_ != start;
  }

  bool regroup_functions(bool (*regroup)(Model&)) {
    if (!regroup(model_)) return false;
    runner_.forget_illegal_nodes();
    model_.forget_analyses();
    return true;
  }

  void run_phases(Phase first, Phase last) {
    for (std::size_t position = 0; position < rules_.size(); ++position) {
      if (first <= rules_[position].phase && rules_[position].phase <= last) run_rule(position);
    }
  }

  void run_rule(std::size_t position) {
    const Rule& rule = rules_[position];
    // A rule that has seen this very model has nothing new to say.
    if (std::exchange(last_seen_[position], revision_) == revision_ ||
        !is_selected(rule, settings_))
      return;
    timed(rule.name, [&] { count_repairs(rule, runner_.run(position)); });
  }

  void count_repairs(const Rule& rule, const std::set<const NodeData*>& origins) {
    if (origins.empty()) return;
    ++revision_;
    applied_.insert(rule.name);
    // One repair may lead to the next along a whole model, but not again and again at one node.
    constexpr int max_rounds_at_one_node = 24;
    for (const NodeData* origin : origins) {
      if (++rounds_with_repair_[{&rule, origin}] <= max_rounds_at_one_node) continue;
      throw InternalError(
          fmt::format("the rule {0} repairs the same place without end. Please report it; --ignore "
                      "{0} skips that rule",
                      rule.name));
    }
  }

  void pin_faults_in_results() {
    for (std::size_t position = 0; position < rules_.size(); ++position) {
      if (rules_[position].phase == Phase::intent || rules_[position].phase == Phase::sizes)
        log_.pin(position);
    }
  }

  void explain_unselected_rules() {
    for (const Node node : explanations_.nodes()) {
      for (const Rule& rule : rules_) {
        if (std::ranges::count(rule.ops, node.op()) > 0 && !is_selected(rule, settings_)) {
          explanations_.note(node, rule.name, "is not selected");
        }
      }
    }
  }

  std::vector<Finding> validate() {
    edit::sync_proto(model_);
    const auto reported = log_.nodes_with_errors();
    std::vector<Finding> findings;
    for (const Problem& problem : validator_.validate(result_.changed)) {
      Finding finding{
          .rule = std::string(validator_rule), .message = problem.message, .hint = problem.hint};
      locate(finding, problem.graph, problem.node);
      if (problem.is_new) refuse_if_caused_by_pin(problem, finding);
      if (problem.is_new) throw InternalError(describe_our_bug(problem, finding));
      if (reported.contains(problem.node.origin().data())) continue;
      explanations_.note(problem.node, finding);
      findings.push_back(std::move(finding));
    }
    return findings;
  }

  /// A pin can leave a model invalid through no fault of a rule: ONNX's inference checks some sizes
  /// that the size inference does not follow, and miscounts others.
  void refuse_if_caused_by_pin(const Problem& problem, const Finding& finding) {
    const auto has_pinned = [&](const Rule& rule) {
      return rule.pins_sizes && applied_.contains(rule.name);
    };
    if (std::ranges::none_of(rules_, has_pinned)) return;
    if (const Fault* fault = problem.node.fault();
        fault != nullptr && fault->kind == Fault::Kind::shape) {
      throw Error(
          fmt::format("{} \"{}\" does not fit the sizes that --dim or --shape gives: {}. Choose "
                      "sizes at which the model runs.",
                      finding.op, finding.node, problem.message));
    }
    for (const Finding& left : FindingLog(log_).findings()) {
      const auto rule = std::ranges::find(rules_, left.rule, &Rule::name);
      if (!left.fixed && rule != rules_.end() && rule->explains_invalid_pin)
        throw Error(fmt::format("{} \"{}\": {}; {}.", left.op, left.node, left.message, left.hint));
    }
  }

  [[nodiscard]] std::string describe_our_bug(const Problem& problem, const Finding& finding) const {
    const std::string rules = problem.blamed.empty() ? fmt::to_string(fmt::join(applied_, ","))
                                                     : std::string(problem.blamed);
    const auto place = problem.node ? fmt::format(" at {} \"{}\" (now {})", finding.op,
                                                  finding.node, problem.node.op())
                                    : "";
    return fmt::format(
        "the rule {0} made the model invalid{1}: {2}. Please report it; --ignore {0} skips that "
        "rule",
        rules, place, problem.message);
  }

  template <class Work>
  void timed(std::string_view stage, Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    result_.timings.push_back({std::string(stage), taken.count()});
  }

  Model& model_;
  std::span<const Rule> rules_;
  const Settings& settings_;
  Validator validator_;
  FindingLog log_;
  Explanations explanations_;
  RuleRunner runner_;
  RunResult result_;

  /// Rises with each visit of a rule that repairs something.
  std::size_t revision_ = 0;
  std::vector<std::optional<std::size_t>> last_seen_;
  std::map<std::pair<const Rule*, const NodeData*>, int> rounds_with_repair_;
  std::set<std::string_view> applied_;
};

}  // namespace

RunResult run_passes(Model& model, const Pipeline& pipeline, const Settings& settings) {
  if (settings.target) infer::accept_operators(model, settings.target->own_operators);
  return PassManager(model, pipeline, settings).run();
}

}  // namespace onnx_fix
