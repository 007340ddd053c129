// Lowers the opset for a target that loads it, and has some of its operators only in an older one.
//   MaxPool at opset 22, on the CPU  ->  MaxPool at opset 21, on the device

#include "passes/rule.h"

#include "passes/spec/versions/conversion.h"

namespace onnx_fix::passes::opset_not_covered {
namespace {

/// An older one would lose the scatter reductions.
constexpr int oldest_choice = 18;

/// The newest opset at which none of the objections holds; 0 if they do not depend on it.
int opset_without(const Objections& objections) {
  int first = objections.empty() ? 0 : std::numeric_limits<int>::max();
  for (const Objection& one : objections)
    first = std::min(first, one.limit != nullptr ? one.limit->first_opset : 0);
  return first > oldest_choice ? first - 1 : 0;
}

bool has_cheap_lowering(Node node, const Rewriter& rw) {
  Rewriter trial(node.graph(), node, rw.rule(), rw.settings(), rw.context());
  const bool found = rw.context()
                         .target
                         ->legalize(node, node.inputs(), trial,
                                    {.may_be_inexact = false, .max_cost = last_resort - 1})
                         .is_legal;
  trial.discard();
  return found;
}

Outcome repair(Model& model, Rewriter& rw) {
  if (rw.settings().opset) return no_match("--opset decides");
  if (model.main_graph().opset() <= oldest_choice) return no_match("the opset is old enough");
  const Profile& target = rw.profile().device ? *rw.profile().device : rw.profile();
  std::map<int, std::set<std::string_view>> wanted;
  for (const Graph graph : model.graphs()) {
    for (const Node node : graph.nodes()) {
      const Objections objections = target.check(node);
      const int opset = node.domain().empty() ? opset_without(objections) : 0;
      if (opset == 0 || find_schema(node.op(), opset) == nullptr) continue;
      if (objections.front().only_falls_back() || !has_cheap_lowering(node, rw))
        wanted[opset].insert(node.op());
    }
  }
  for (const auto& [opset, ops] : wanted) {
    if (!versions::converts_exactly(model, rw, opset)) continue;
    return versions::convert_opset(model, rw, opset,
                                   fmt::format("the opset is {}, and {} covers {} only up to {}",
                                               model.main_graph().opset().value_or(0), target.title,
                                               fmt::join(ops, ", "), opset));
  }
  return no_match("no older opset would help");
}

}  // namespace

Rule rule() {
  return {.name = "opset-not-covered",
          .summary = "The target has an operator of the model only at an older opset",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .on_model = repair};
}

}  // namespace onnx_fix::passes::opset_not_covered
