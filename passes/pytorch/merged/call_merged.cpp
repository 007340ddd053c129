// The exporter merges two calls whose nodes are equal, so a repair of one would change the other.
//   y = Op(x); f(y); g(y)  ->  y = Op(x); f(y); z = Op(x); g(z)     where g's record names the twin
// A twin is the later of two merged calls, whose own nodes and record are gone.

#include "passes/rule.h"

#include "lib/provenance/merged_calls.h"
#include "lib/rewrite/pass_manager.h"
#include "passes/pytorch/merged/hidden_arguments.h"
#include "passes/rules.h"

namespace onnx_fix::passes::call_merged {
namespace {

using torch::MergedCall;
using torch::TwinUse;

bool would_repair(const Rule& rule, Node node, const Settings& settings) {
  if (rule.phase != Phase::intent || rule.on_node == nullptr ||
      std::ranges::find(rule.ops, node.op()) == rule.ops.end() || !node.is_as_exported() ||
      node.built_by(rule.name) || !is_selected(rule, settings)) {
    return false;
  }
  Rewriter trial(node.graph(), node, rule.name, settings);
  const Outcome outcome = rule.on_node(node, trial);
  trial.discard();
  return outcome.kind == Outcome::Kind::fixed &&
         (!outcome.is_unsafe || settings.allows_unsafe_fixes(rule.name));
}

bool would_be_repaired(const MergedCall& call, const Settings& settings) {
  return std::ranges::any_of(call.nodes, [&](Node node) {
    return std::ranges::any_of(
        all_rules(), [&](const Rule& rule) { return would_repair(rule, node, settings); });
  });
}

/// scatter_reduce is exported as an overwrite only for a mean, so its name alone shows the fault.
bool is_mean_behind_overwrite(const MergedCall& call, const TwinUse& twin) {
  const Node scatter = twin.value.producer();
  return torch::name_stem(twin.name) == "scatter_reduce" && !call.head.is("aten.scatter_reduce") &&
         scatter.is("ScatterElements") &&
         scatter.string_attr("reduction").value_or("none") == "none";
}

/// The uses that get their own copy of a call, and whether its merged consumers are copied too.
struct Split {
  std::vector<TwinUse> uses;
  bool has_readers = false;
};

/// A twin of the same function has the same fault, unless a hidden argument causes the fault.
Split needed_split(const MergedCall& call, const Settings& settings) {
  const bool may_differ =
      merged::passed_hidden_argument(torch::call_text(call.nodes.front())) != nullptr;
  Split split{.uses = call.twin_uses,
              .has_readers = !call.merged_readers.empty() &&
                             (may_differ || call.head.is("aten.scatter_reduce"))};
  std::erase_if(split.uses, [&](const TwinUse& twin) {
    const std::string_view stem = torch::name_stem(twin.name);
    const bool is_same_function = stem == torch::name_stem(call.head.name) || stem == "getitem";
    return twin.is_shared || (is_same_function && !may_differ);
  });
  if ((split.uses.empty() && !split.has_readers) || would_be_repaired(call, settings)) return split;
  std::erase_if(split.uses,
                [&](const TwinUse& twin) { return !is_mean_behind_overwrite(call, twin); });
  return {.uses = split.uses};
}

class Copies {
 public:
  explicit Copies(Rewriter& rw) : rw_(rw) {}

  /// If `is_source`, the calls that are copied later read this copy in place of the call.
  void copy(const MergedCall& call, bool is_source) {
    std::unordered_map<const ValueData*, Value> own;
    for (const Node node : call.nodes) {
      // Nodes with subgraphs are never merged, and a constant can stay shared.
      if (node.is("Constant") || !node.subgraphs().empty()) continue;
      Values inputs = node.inputs();
      for (Value& input : inputs) input = find(own, find(sources_, input));
      rw_.move_to(node);
      const Node copy = rw_.copy(node, inputs).producer();
      for (std::size_t k = 0; k < node.outputs().size(); ++k) {
        if (node.output(k)) own.emplace(node.output(k).data(), copy.output(k));
      }
    }
    if (is_source) sources_.insert(own.begin(), own.end());
    all_.merge(own);
  }

  void redirect(const TwinUse& twin) {
    const Value copy = find(all_, twin.value);
    const Value output = twin.use.node ? twin.use.node.output() : twin.value;
    // An output that the merge renamed has kept the first call's declared shape.
    const auto declared = output.declared_type();
    if ((!twin.use.node || twin.use.node.is("Identity")) && output.is_graph_output() && declared &&
        contradicts(*declared, copy.type())) {
      rw_.declare(output, copy.type());
    }
    if (twin.use.node) {
      rw_.set_input(twin.use.node, twin.use.position, copy);
    } else {
      replace_output(rw_, twin.value, copy);
    }
  }

 private:
  using Map = std::unordered_map<const ValueData*, Value>;

  static Value find(const Map& copies, Value value) {
    const auto found = copies.find(value.data());
    return found == copies.end() ? value : found->second;
  }

  Rewriter& rw_;
  Map sources_;
  Map all_;
};

Outcome repair(Graph graph, Rewriter& rw) {
  std::vector<std::pair<const MergedCall*, Split>> splits;
  std::unordered_set<const MergedCall*> downstream;
  for (const MergedCall* call : graph.model().analysis<torch::MergedCalls>().in(graph)) {
    Split split = downstream.contains(call) ? Split{call->twin_uses, true}
                                            : needed_split(*call, rw.settings());
    if (split.has_readers)
      downstream.insert(call->merged_readers.begin(), call->merged_readers.end());
    if (split.has_readers || !split.uses.empty()) splits.emplace_back(call, std::move(split));
  }
  if (splits.empty()) return no_match("no call that needs a repair shares its nodes with another");

  Copies copies(rw);
  for (const auto& [call, split] : splits) copies.copy(*call, split.has_readers);
  // Outputs go first, because the other readers of an output are reconnected with it.
  for (const bool is_output : {true, false}) {
    for (const auto& [call, split] : splits) {
      for (const TwinUse& twin : split.uses) {
        if (!twin.is_shared && is_output == !twin.use.node) copies.redirect(twin);
      }
    }
  }
  const MergedCall& first = *splits.front().first;
  return fixed(
             "the exporter merged the call \"{}\" with another, and only one of them needs a "
             "repair",
             first.head.name)
      .at(first.nodes.back());
}

}  // namespace

Rule rule() {
  return {.name = torch::merge_rule,
          .summary = "One node serves two calls, and only one of them needs a repair",
          .evidence = Evidence::recorded_call,
          // No rule that reads recorded calls is safe without this one.
          .is_demanded = [](const Settings&) { return true; },
          .on_graph = repair};
}

}  // namespace onnx_fix::passes::call_merged
