// Raises the opset for a target that misreads old ones, or that lacks the Loop by which an old
// opset spells a scatter reduction.
//   Scatter at opset 13, meant to add  ->  ScatterElements<reduction = "add"> at opset 16

#include "passes/rule.h"

#include "lib/graph/edit.h"
#include "lib/rewrite/selection.h"
#include "passes/rules.h"
#include "passes/spec/versions/conversion.h"
#include "passes/support/scatter/scatter.h"

namespace onnx_fix::passes::opset_too_old {
namespace {

constexpr int opset_with_sums = 16;
constexpr int opset_with_extremes = 18;

int opset_for_reduction(Node node) {
  using scatter::Reduction;
  if (!node.is("ScatterElements") && !node.is("ScatterND")) return 0;
  const Reduction reduction = scatter::reduction_of(node).value_or(Reduction::none);
  if (reduction == Reduction::none) return 0;
  return reduction == Reduction::max || reduction == Reduction::min ? opset_with_extremes
                                                                    : opset_with_sums;
}

/// The rules that read what was meant are tried out, since it is they that build most reductions.
int opset_for_repairs(Node node, const Settings& settings) {
  int needed = 0;
  for (const Rule& rule : all_rules()) {
    if (rule.phase != Phase::intent || rule.on_node == nullptr ||
        std::ranges::count(rule.ops, node.op()) == 0 || !is_selected(rule, settings) ||
        !why_hidden(node, rule).empty())
      continue;
    Rewriter trial(node.graph(), node, rule.name, settings);
    const Outcome outcome = rule.on_node(node, trial);
    if (outcome.kind == Outcome::Kind::fixed &&
        (!outcome.is_unsafe || settings.allows_unsafe_fixes(rule.name))) {
      for (const Node built : trial.built()) needed = std::max(needed, opset_for_reduction(built));
    }
    trial.discard();
  }
  return needed;
}

Outcome repair(Model& model, Rewriter& rw) {
  const Profile& target = rw.profile();
  const int opset = model.main_graph().opset().value_or(opset_with_extremes);
  if (rw.settings().opset) return no_match("--opset decides");

  int needed = 0;
  for (const Graph graph : opset < opset_with_extremes ? model.graphs() : std::vector<Graph>{}) {
    for (const Node node : edit::nodes_with_ops(
             graph, {"ScatterElements", "ScatterND", "ATen", "scatter_reduce", "index_reduce"})) {
      needed =
          std::max({needed, opset_for_reduction(node), opset_for_repairs(node, rw.settings())});
    }
  }
  if (target.opset && needed > *target.opset) needed = 0;
  if (opset >= std::max(needed, target.oldest_opset)) return no_match("the opset is new enough");

  if (needed < target.oldest_opset) {
    return versions::convert_opset(
        model, rw,
        versions::first_exact_opset(model, rw, target.oldest_opset).value_or(target.oldest_opset),
        fmt::format("the opset is {}, and {} needs {}", opset, target.title, target.oldest_opset));
  }
  return versions::convert_opset(
      model, rw, needed,
      fmt::format("a scatter reduction needs opset {}, since at {} it takes a Loop that {} cannot "
                  "run",
                  needed, opset, target.title));
}

}  // namespace

Rule rule() {
  return {.name = "opset-too-old",
          .summary = "The target needs a newer opset",
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::opset_too_old
