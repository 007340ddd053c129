// A function imports another opset than the model, and is converted to the model's.
//   Squeeze<axes = [0]>(x) at opset 11  ->  Squeeze(x, [0]) at opset 18

#include "passes/rule.h"

#include "passes/spec/structure/domains.h"
#include "passes/spec/versions/conversion.h"

namespace onnx_fix::passes::function_opset_differs {
namespace {

// A function may import another version only if its operators are defined alike in both.
bool clashes(Graph function, int opset) {
  if (!function.is_function() || function.opset().value_or(opset) == opset) return false;
  return std::ranges::any_of(structure::nodes_of_domain(function, ""), [&](Node node) {
    return node.schema() != nullptr && node.schema() != find_schema(node.op(), opset);
  });
}

Outcome repair(Model& model, Rewriter& rw) {
  const auto opset = model.main_graph().opset();
  if (!opset || rw.settings().opset) return no_match("--opset converts the functions too");
  const auto graphs = model.graphs();
  const auto function =
      std::ranges::find_if(graphs, [&](Graph other) { return clashes(other, *opset); });
  if (function == graphs.end()) return no_match("every function agrees with the model");
  return versions::convert_opset(
      model, rw, *opset,
      fmt::format("the function {} is at opset {} and the model at {}", function->name(),
                  function->opset().value_or(0), *opset));
}

}  // namespace

Rule rule() {
  return {.name = "function-opset-differs",
          .summary = "A function imports an opset that differs from the model's for its operators",
          .on_model = repair};
}

}  // namespace onnx_fix::passes::function_opset_differs
