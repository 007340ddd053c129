// Before opset 29 ONNX has no mean, and ONNX Runtime runs it as an overwrite.
//   ScatterElements<reduction = "mean">(x, i, src)  ->  (x + sum of src) / (1 + count)

#include "passes/rule.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_mean_literal {
namespace {

using namespace scatter;

// Like ONNX's own reductions, the mean includes the slot's old value.
Outcome repair(Node node, Rewriter& rw) {
  if (rw.opset() >= 29) return no_match("ONNX defines the mean from opset 29");
  if (!is_scatter(node) || reduction_of(node) != Reduction::mean)
    return no_match("its reduction is not a mean");
  if (auto refused = refusal(node.input(0), Reduction::mean)) return *refused;

  const bool include_self = rw.assumed(node).include_self.value_or(true);
  rw.replace(node.output(), as_elements(rw, node, [&](const Scatter& scatter) {
               return mean(rw, scatter, include_self);
             }));
  return fixed("opset {} has no reduction \"mean\", and ONNX Runtime runs it as an overwrite",
               rw.opset());
}

}  // namespace

Rule rule() {
  return {.name = "scatter-mean-literal",
          .summary = "A scatter has reduction=\"mean\", which its opset does not define",
          .changes_results = true,
          .ops = {"ScatterElements", "ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_mean_literal
