// A declared type contradicts what the graph computes.
//   y: float32[2], for a float32[3]  ->  y: float32[3], or no entry in value_info

#include "passes/rule.h"

#include "lib/validate/onnx_accepts.h"
#include "passes/spec/structure/stale_annotations.h"

namespace onnx_fix::passes::annotation_stale {
namespace {

bool holds_a_repair(const Model& model) {
  return std::ranges::any_of(model.graphs(), [](Graph graph) {
    return std::ranges::any_of(graph.nodes(),
                               [](Node node) { return node.role() != Role::original; });
  });
}

Outcome repair(Model& model, Rewriter& rw) {
  const auto stale = structure::find_contradictions(model).stale;
  // Our inference disproves more declarations than ONNX's does. That is no reason to change a valid
  // model, unless it holds a repair: ONNX Runtime would fold the repair's Shape nodes from the
  // false declaration.
  if (stale.empty() || (!holds_a_repair(model) && onnx_accepts(model)))
    return no_match("no declaration keeps the model from loading");
  for (const Annotation& annotation : stale) structure::correct(annotation, rw);
  return fixed("{}", structure::describe(stale));
}

}  // namespace

Rule rule() {
  return {.name = "annotation-stale",
          .summary = "A declared type or shape is not the one that the graph computes",
          .on_model = repair};
}

}  // namespace onnx_fix::passes::annotation_stale
