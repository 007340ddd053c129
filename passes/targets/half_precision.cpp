#include <algorithm>

#include "passes/pytorch/scatter/support/lowering.h"

namespace onnx_fix::passes::scatter_half_precision {
namespace {

using namespace scatter;

bool passes_half_to_a_function(const Model& model) {
  for (const Graph graph : model.graphs()) {
    for (const Node call : graph.nodes()) {
      if (call.callee() && std::ranges::any_of(call.inputs(), is_half, &Value::dtype)) return true;
    }
  }
  return false;
}

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction =
      reduction_at_some_call(node, [](Reduction passed) { return passed != Reduction::none; });
  const DType dtype = node.input(0).dtype();
  if (!is_scatter(node) || reduction == Reduction::none) return no_match();
  if (dtype == DType::unknown && node.graph().root().is_function() &&
      passes_half_to_a_function(node.graph().model())) {
    return needs_types(
               "a scatter reduction throws in ONNX Runtime if it is in half precision, and its "
               "type is not known")
        .as(Severity::warning);
  }
  const bool is_extremum = reduction == Reduction::max || reduction == Reduction::min;
  const bool has_kernel = dtype == DType::float16 && is_extremum && node.is("ScatterElements");
  if (!is_half(dtype) || has_kernel) return no_match();
  // The expansion for an older opset computes in float32 anyway.
  if (rw.opset() < native_since(reduction)) return no_match();

  rw.replace(node.output(), as_elements(rw, node, [&](Scatter scatter) {
               scatter.self = rw.cast(scatter.self, DType::float32);
               scatter.src = rw.cast(scatter.src, DType::float32);
               return rw.cast(reduce(rw, scatter, reduction), dtype);
             }));
  auto outcome =
      fixed("ONNX Runtime throws on reduction \"{}\" in {}, so it needs float32", reduction, dtype);
  // A bfloat16 model is most likely meant for a GPU.
  if (dtype == DType::bfloat16)
    return std::move(outcome).as(Severity::warning).only_for(Target::onnxruntime);
  return outcome;
}

}  // namespace

Rule rule() {
  return {
      .name = "scatter-half-precision",
      .summary = "A scatter reduction in float16 or bfloat16 loads in ONNX Runtime and then throws",
      .evidence = Evidence::runtime,
      .ops = {"ScatterElements", "ScatterND"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_half_precision
