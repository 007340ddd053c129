#include "lib/rewrite/rule_runner.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/edit.h"
#include "lib/graph/infer/infer.h"
#include "lib/rewrite/graph_index.h"

namespace onnx_fix {

RuleRunner::RuleRunner(Model& model, const Pipeline& pipeline, const Settings& settings,
                       const Validator& validator, FindingLog& log, Explanations& explanations)
    : model_(model),
      pipeline_(pipeline),
      settings_(settings),
      validator_(validator),
      log_(log),
      explanations_(explanations),
      target_(settings.target ? *settings.target : pipeline.profile("onnx")),
      advised_(target_.advises.empty() ? nullptr : &pipeline.profile(target_.advises)) {}

Legalizer& RuleRunner::legalizer_for(const Profile& profile) {
  return legalizers_.try_emplace(&profile, profile, pipeline_.lowerings).first->second;
}

const std::vector<IllegalNode>& RuleRunner::illegal_nodes(const Profile& profile) {
  const auto [entry, is_new] = illegal_nodes_.try_emplace(&profile);
  for (const Graph graph : is_new ? model_.graphs() : std::vector<Graph>{}) {
    for (const Node node : graph.nodes()) {
      if (Objections objections = profile.check(node); !objections.empty())
        entry->second.push_back({node, std::move(objections)});
    }
  }
  return entry->second;
}

std::set<const NodeData*> RuleRunner::run(std::size_t position) {
  position_ = position;
  rule_ = &pipeline_.rules[position];
  log_.reopen(position);

  const bool borrows_profile = !rule_->default_target.empty() && !is_named_by(*rule_, target_);
  context_ = {.phase = rule_->phase,
              .target = &legalizer_for(borrows_profile ? pipeline_.profile(rule_->default_target)
                                                       : target_),
              .specification = &legalizer_for(pipeline_.profile("onnx"))};
  if (rule_->on_model != nullptr) {
    attempt(model_.main_graph(), {}, [&](Rewriter& rw) { return rule_->on_model(model_, rw); });
  }
  if (rule_->on_graph != nullptr || rule_->on_node != nullptr) {
    if (!repaired_.empty()) model_.forget_analyses();
    const auto ops = rule_->on_graph != nullptr ? std::vector<std::string_view>{} : rule_->ops;
    for (const Graph graph : model_.analysis<GraphIndex>().holding(ops)) visit_graph(graph);
  }
  if (rule_->on_illegal_node != nullptr || rule_->on_illegal_nodes != nullptr) {
    visit_illegal_nodes();
    if (advised_ != nullptr && !rule_->opt_in && is_named_by(*rule_, *advised_)) {
      context_.target = &legalizer_for(*advised_);
      context_.is_advice = true;
      visit_illegal_nodes();
    }
  }

  const Values retyped = infer::settle(model_).retyped_outputs;
  if (Finding* last = log_.last_repair(position)) note_retyped_outputs(*last, retyped);
  if (!repaired_.empty()) model_.forget_analyses();
  return std::exchange(repaired_, {});
}

void RuleRunner::visit_graph(Graph graph) {
  if (graph.owner() && edit::is_removed(graph.owner())) return;
  infer::catch_up(graph);
  if (rule_->on_graph != nullptr)
    attempt(graph, {}, [&](Rewriter& rw) { return rule_->on_graph(graph, rw); });
  if (rule_->on_node == nullptr) return;

  for (const Node node : edit::nodes_with_ops(graph, rule_->ops)) {
    if (edit::is_removed(node)) continue;
    if (!repaired_.empty()) infer::catch_up(node);
    if (const std::string_view why = why_hidden(node, *rule_); why.empty()) {
      attempt(graph, node, [&](Rewriter& rw) { return rule_->on_node(node, rw); });
    } else if (explanations_.covers(node)) {
      explanations_.note(node, rule_->name, fmt::format("is not shown it: {}", why));
    }
  }
}

void RuleRunner::visit_illegal_nodes() {
  const Profile& profile = context_.target->profile();
  // What is invalid everywhere has been seen to under the target itself.
  const auto is_seen_to = [&](const IllegalNode& one) {
    return context_.is_advice &&
           (one.node.fault() != nullptr || log_.has_left(position_, one.node) ||
            std::ranges::any_of(one.objections, &Objection::is_universal));
  };
  std::vector<IllegalNode> illegal = illegal_nodes(profile);
  std::erase_if(illegal, is_seen_to);

  if (rule_->on_illegal_node != nullptr) {
    for (IllegalNode& one : illegal) {
      if (edit::is_removed(one.node)) continue;
      if (!repaired_.empty()) {
        infer::catch_up(one.node);
        one.objections = profile.check(one.node);
      }
      attempt(one.node.graph(), one.node,
              [&](Rewriter& rw) { return rule_->on_illegal_node(one, rw); });
    }
  }
  // After a repair the list is out of date, and the next round comes back to this.
  if (rule_->on_illegal_nodes != nullptr && !illegal.empty() && repaired_.empty()) {
    attempt(model_.main_graph(), {},
            [&](Rewriter& rw) { return rule_->on_illegal_nodes(illegal, rw); });
  }
}

bool RuleRunner::applies_to_target(const Outcome& outcome, bool& is_advice) const {
  if (!rule_->is_workaround || outcome.evidence.value_or(rule_->evidence) != Evidence::runtime)
    return true;
  is_advice = !is_named_by(*rule_, target_);
  return !is_advice || (advised_ != nullptr && is_named_by(*rule_, *advised_));
}

void RuleRunner::make_valid(Rewriter& rewriter, Outcome& outcome) const {
  if (rewriter.built().empty() || rewriter.changes_imports()) return;
  const Legalized valid = rewriter.make_valid(0, {});
  auto objection = validator_.objection_to(rewriter.built());
  if (!objection && !valid) objection = valid.why_not();
  if (objection) {
    outcome.kind = Outcome::Kind::cannot_fix;
    outcome.message += fmt::format("; its repair would not be valid here ({})", *objection);
  } else if (!valid.assumption.empty()) {
    outcome.is_unsafe = true;
    outcome.message += fmt::format("; at this opset its repair holds only if {}", valid.assumption);
  }
}

Finding RuleRunner::to_finding(Outcome& outcome, bool is_advice) const {
  std::string flags = is_advice ? " --target " + target_.advises : "";
  if (outcome.is_unsafe && !settings_.allows_unsafe_fixes(rule_->name)) flags += " --unsafe-fixes";

  const bool has_repair = outcome.kind == Outcome::Kind::fixed;
  Finding finding{.rule = std::string(rule_->name),
                  .severity = outcome.severity.value_or(rule_->severity),
                  .fixed = has_repair && flags.empty(),
                  .message = std::move(outcome.message),
                  .hint = std::move(outcome.advice),
                  .evidence = outcome.evidence.value_or(rule_->evidence),
                  .changes_results = outcome.changes_results.value_or(rule_->changes_results)};
  if (is_advice) finding.severity = std::max(finding.severity, Severity::warning);
  if (has_repair && !flags.empty()) {
    finding.hint =
        fmt::format("repair it with{}{}{}", flags, finding.hint.empty() ? "" : "; ", finding.hint);
  }
  return finding;
}

void RuleRunner::log_limits_met(const Rewriter& rewriter, const Finding& repair, Graph graph,
                                Node node) {
  for (const auto& [name, message] : rewriter.limits_met()) {
    const auto rule = std::ranges::find(pipeline_.rules, name, &Rule::name);
    if (rule == pipeline_.rules.end()) continue;
    log_.add(static_cast<std::size_t>(rule - pipeline_.rules.begin()),
             {.rule = std::string(name),
              .severity = rule->severity,
              .fixed = true,
              .message = message,
              .evidence = rule->evidence,
              .scope = repair.scope,
              .op = repair.op,
              .node = repair.node,
              .source = repair.source,
              .innermost_source = repair.innermost_source,
              .module_path = repair.module_path},
             graph, node);
  }
}

void RuleRunner::attempt(Graph graph, Node node, const Repair& repair) {
  Rewriter rewriter(graph, node, rule_->name, settings_, context_);
  const auto unresolved = edit::unresolved_reads(model_);
  Outcome outcome = repair(rewriter);
  bool is_advice = context_.is_advice;
  if (outcome.kind != Outcome::Kind::no_match && !applies_to_target(outcome, is_advice)) {
    outcome = no_match("the target does not have this defect");
  }
  if (outcome.kind == Outcome::Kind::no_match) {
    rewriter.discard();
    if (explanations_.covers(node)) {
      explanations_.note(
          node, rule_->name,
          fmt::format("does not match{}{}", outcome.why.empty() ? "" : ": ", outcome.why));
    }
    return;
  }

  // In a function that could not be specialised, the rule saw no value for an attribute that
  // differs from call to call.
  const bool is_blind = node && edit::unresolved_reads(model_) != unresolved;
  if (is_blind) outcome.kind = Outcome::Kind::cannot_fix;
  if (outcome.kind == Outcome::Kind::fixed) make_valid(rewriter, outcome);

  // Advice against a wrong result is taken, unless the runtime would refuse the node anyway.
  if (is_advice && outcome.kind == Outcome::Kind::fixed && !outcome.is_unsafe &&
      outcome.changes_results.value_or(rule_->changes_results)) {
    is_advice = context_.is_advice && context_.target->profile().check(node).size() > 1;
  }
  Finding finding = to_finding(outcome, is_advice);
  const Node reported = outcome.node ? outcome.node : node;
  locate(finding, graph, reported);
  if (finding.fixed) {
    rewriter.commit(finding, rule_->phase == Phase::intent ? Role::corrected : Role::rewritten);
    repaired_.insert(reported.origin().data());
    illegal_nodes_.clear();
    log_limits_met(rewriter, finding, graph, reported);
  } else {
    rewriter.discard();
  }

  // A note is no news if it is about our own repair, or if nothing can be done.
  const bool is_own = reported.role() != Role::original && reported != reported.origin();
  if (finding.severity == Severity::note && (is_own || is_blind)) return;
  explanations_.note(reported, finding);
  log_.add(position_, std::move(finding), graph, reported);
}

}  // namespace onnx_fix
