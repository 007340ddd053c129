#include "lib/rewrite/pass_manager.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <set>
#include <unordered_set>
#include <utility>

#include "lib/graph/edit.h"
#include "lib/infer/infer.h"
#include "lib/platform/error.h"
#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/assumptions.h"
#include "lib/rewrite/miswired.h"
#include "lib/validate/validator.h"

namespace onnx_fix {
namespace {

void locate(Finding& finding, Graph graph, Node node) {
  // A node that a repair built is not in the user's file.
  const Node origin = node.origin();
  finding.scope = (origin ? origin.graph() : graph).scope();
  finding.op = origin.op();
  finding.node = edit::name_at_load(origin);
  if (origin) finding.source = source_line(origin);
}

std::string unchecked_for_lack_of_metadata(const Model& model) {
  if (model.producer_name() != "pytorch") return {};
  const auto graphs = model.graphs();
  const bool has_calls = std::ranges::any_of(graphs, [](Graph graph) {
    return std::ranges::any_of(graph.nodes(),
                               [](Node node) { return !node.metadata(torch::call_key).empty(); });
  });
  if (has_calls || model.main_graph().nodes().empty()) return {};
  return "this PyTorch export records no calls, so faults that only they reveal (an ignored dtype= "
         "or other argument, some scatter means) could not be checked; export with dynamo=True and "
         "run onnx-fix before any optimizer";
}

bool is_left(const Finding& finding) { return !finding.fixed; }

class PassManager {
 public:
  PassManager(Model& model, const Settings& settings)
      : model_(model), settings_(settings), validator_(model) {}

  RunResult run(std::span<const Rule> rules) {
    const auto premises = std::ranges::count(rules, Phase::premises, &Rule::phase);
    for (const Rule& rule : rules.first(static_cast<std::size_t>(premises))) {
      run_rules({&rule, 1});
      if (std::ranges::none_of(result_.findings, is_left)) continue;
      edit::sync_proto(model_);
      return std::move(result_);
    }
    rules = rules.subspan(static_cast<std::size_t>(premises));
    std::ranges::move(unmatched_assumptions(model_, settings_),
                      std::back_inserter(result_.findings));
    result_.unchecked = unchecked_for_lack_of_metadata(model_);
    run_rules(rules);
    // The rules' order suits a tidy model. In another, a late repair can give an early rule the
    // types that it lacked, and a second run of the tool must find nothing more to do.
    if (!validator_.was_tidy() || std::ranges::any_of(result_.findings, is_left)) {
      constexpr int max_rounds = 4;
      for (round_ = 1; round_ < max_rounds && std::exchange(round_changed_, false); ++round_) {
        run_rules(rules);
      }
    }
    timed("validator", [&] { report_problems(); });
    for (const Value output : result_.changed ? infer::corrected_outputs(model_) : Values{}) {
      result_.corrected_outputs.emplace_back(output.name());
    }
    return std::move(result_);
  }

 private:
  template <class Work>
  void timed(std::string_view stage, Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    result_.timings.push_back({std::string(stage), taken.count()});
  }

  void run_rules(std::span<const Rule> rules) {
    for (const Rule& rule : rules) {
      if (is_selected(rule, settings_)) timed(rule.name, [&] { run_rule(rule); });
    }
  }

  void run_rule(const Rule& rule) {
    // Cloning a function adds graphs, and gives the others new types.
    do {
      has_cloned_ = false;
      if (rule.on_model != nullptr && !said_.contains(&model_)) {
        attempt(rule, model_.main_graph(), {},
                [&](Rewriter& rw) { return rule.on_model(model_, rw); });
        if (!has_cloned_) said_.insert(&model_);
      }
      for (const Graph graph : model_.graphs()) {
        if (!has_cloned_) visit(rule, graph);
      }
    } while (has_cloned_);
    said_.clear();
    if (applied_.contains(rule.name)) model_.forget_analyses();
  }

  void visit(const Rule& rule, Graph graph) {
    if (graph.owner() && edit::is_removed(graph.owner())) return;
    if (rule.on_graph != nullptr && !said_.contains(graph.data())) {
      attempt(rule, graph, {}, [&](Rewriter& rw) { return rule.on_graph(graph, rw); });
    }
    if (rule.on_node == nullptr) return;
    for (const Node node : edit::nodes_with_ops(graph, rule.ops)) {
      if (has_cloned_) return;
      if (edit::is_removed(node) || is_miswired(node) || said_.contains(node.data())) continue;
      if (rule.phase == Phase::intent && (node.role() == Role::helper || node.built_by(rule.name)))
        continue;
      attempt(rule, graph, node, [&](Rewriter& rw) { return rule.on_node(node, rw); });
    }
  }

  template <class Repair>
  void attempt(const Rule& rule, Graph graph, Node node, Repair repair) {
    Rewriter rewriter(graph, node, rule.name, settings_);
    const auto unresolved = edit::unresolved_reads(model_);
    Outcome outcome = repair(rewriter);
    if (outcome.kind == Outcome::Kind::no_match) {
      rewriter.discard();
      return;
    }
    Finding finding = to_finding(rule, outcome);
    // The rule saw no value for an attribute that differs from call to call.
    const bool is_blind = node && edit::unresolved_reads(model_) != unresolved;
    if (is_blind || outcome.kind == Outcome::Kind::needs_types) {
      finding.fixed = false;
      rewriter.discard();
      if (finding.severity == Severity::note) return;
      has_cloned_ = is_allowed(outcome) &&
                    infer::clone_for_each_signature(outcome.node ? outcome.node.graph() : graph);
      result_.changed |= has_cloned_;
      if (has_cloned_) return;
    }
    // A rule for the whole model may be about to change the opset that its nodes are held to.
    if (finding.fixed && (node || rule.on_model == nullptr)) {
      if (const auto objection = validator_.objection_to(rewriter.built())) {
        finding.fixed = false;
        finding.message += fmt::format("; its repair would not be valid here ({})", *objection);
      }
    }
    const Node reported = outcome.node ? outcome.node : node;
    locate(finding, graph, reported);
    if (finding.fixed) {
      rewriter.commit(finding, rule.phase == Phase::intent ? Role::corrected : Role::rewritten);
      result_.changed = round_changed_ = true;
      applied_.insert(rule.name);
    } else {
      rewriter.discard();
      if (node || rule.on_graph != nullptr)
        said_.insert(node ? static_cast<const void*>(node.data()) : graph.data());
      if (reported && finding.severity == Severity::error)
        explained_.insert(reported.origin().data());
    }
    // Tidying up after our own repair is no news.
    if (finding.severity == Severity::note && reported != reported.origin()) return;
    if (round_ == 0 || is_news(finding)) result_.findings.push_back(std::move(finding));
  }

  /// In a later round, a repair takes back what its rule had said, and a rule says nothing twice.
  bool is_news(const Finding& finding) {
    const auto is_from_rule = [&](const Finding& earlier) {
      return is_left(earlier) && earlier.rule == finding.rule;
    };
    if (!finding.fixed) return std::ranges::none_of(result_.findings, is_from_rule);
    std::erase_if(result_.findings, [&](const Finding& earlier) {
      return is_from_rule(earlier) && earlier.scope == finding.scope &&
             earlier.node == finding.node;
    });
    return true;
  }

  [[nodiscard]] bool is_off_target(const Outcome& outcome) const {
    return outcome.required_target && outcome.required_target != settings_.target;
  }

  [[nodiscard]] bool is_allowed(const Outcome& outcome) const {
    return !is_off_target(outcome) && (!outcome.is_unsafe || settings_.unsafe_fixes);
  }

  [[nodiscard]] Finding to_finding(const Rule& rule, Outcome& outcome) const {
    const bool has_repair = outcome.kind == Outcome::Kind::fixed;
    Finding finding{.rule = std::string(rule.name),
                    .severity = outcome.severity.value_or(rule.severity),
                    .fixed = has_repair && is_allowed(outcome),
                    .message = std::move(outcome.message),
                    .hint = std::move(outcome.advice),
                    .evidence = outcome.evidence.value_or(rule.evidence),
                    .changes_results = outcome.changes_results.value_or(rule.changes_results)};
    std::string flags;
    if (outcome.required_target && is_off_target(outcome)) {
      finding.severity = std::max(finding.severity, Severity::warning);
      flags = fmt::format(" --target {}", *outcome.required_target);
    }
    if (outcome.is_unsafe && !settings_.unsafe_fixes) flags += " --unsafe-fixes";
    if (has_repair && !flags.empty()) {
      finding.hint = fmt::format("repair it with{}{}{}", flags, finding.hint.empty() ? "" : "; ",
                                 finding.hint);
    }
    return finding;
  }

  void report_problems() {
    edit::sync_proto(model_);
    for (const Problem& problem : validator_.validate(result_.changed)) {
      Finding finding{
          .rule = std::string(validator_rule), .message = problem.message, .hint = problem.hint};
      locate(finding, problem.graph, problem.node);
      if (problem.is_new) throw InternalError(describe_our_bug(problem, finding));
      if (!explained_.contains(problem.node.origin().data())) {
        result_.findings.push_back(std::move(finding));
      }
    }
  }

  [[nodiscard]] std::string describe_our_bug(const Problem& problem, const Finding& finding) const {
    std::string rules(problem.blamed);
    for (const auto name : problem.blamed.empty() ? applied_ : std::set<std::string_view>{}) {
      rules += fmt::format("{}{}", rules.empty() ? "" : ",", name);
    }
    const auto place = problem.node ? fmt::format(" at {} \"{}\" (now {})", finding.op,
                                                  finding.node, problem.node.op())
                                    : "";
    return fmt::format(
        "a bug in onnx-fix: the pass {0} made the model invalid{1}: {2}. Please report it; "
        "--ignore {0} skips that pass",
        rules, place, problem.message);
  }

  Model& model_;
  const Settings& settings_;
  Validator validator_;
  RunResult result_;
  std::set<std::string_view> applied_;
  /// Nodes and graphs that the current rule has reported and left.
  std::unordered_set<const void*> said_;
  /// Nodes with an error that a rule has put better than the validator would.
  std::unordered_set<const NodeData*> explained_;
  bool has_cloned_ = false;
  int round_ = 0;
  bool round_changed_ = false;
};

bool any_glob_matches(const std::vector<std::string>& globs, std::string_view name) {
  return std::ranges::any_of(globs, [&](const auto& glob) { return glob_matches(glob, name); });
}

}  // namespace

bool is_selected(const Rule& rule, const Settings& settings) {
  if (any_glob_matches(settings.ignore, rule.name)) return false;
  if (any_glob_matches(settings.extend_select, rule.name)) return true;
  if (rule.is_demanded != nullptr && rule.is_demanded(settings)) return true;
  if (!settings.select.empty()) return any_glob_matches(settings.select, rule.name);
  return !rule.opt_in ||
         std::ranges::find(rule.implied_by, settings.target) != rule.implied_by.end();
}

RunResult run_passes(Model& model, std::span<const Rule> rules, const Settings& settings) {
  return PassManager(model, settings).run(rules);
}

}  // namespace onnx_fix
