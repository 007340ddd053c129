#include "passes/pytorch/scatter/support/lowering.h"

namespace onnx_fix::passes::scatter_nd_reduction {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction =
      reduction_at_some_call(node, [](Reduction passed) { return passed != Reduction::none; });
  if (!is_scatter(node) || reduction == Reduction::none || reduction == Reduction::mean)
    return no_match();
  const bool is_for_tensorrt = rw.settings().target == Target::tensorrt;
  if (!is_for_tensorrt && has_unique_targets(node)) return no_match();

  rw.replace(node.output(), as_elements(rw, node, [&](const Scatter& scatter) {
               return reduce(rw, scatter, reduction);
             }));
  if (is_for_tensorrt) return fixed("TensorRT refuses ScatterND with a reduction");
  return fixed("in ONNX Runtime, updates to one slot race on several threads, and some are lost")
      .only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-nd-reduction",
          .summary = "ScatterND with a reduction races in ONNX Runtime, and TensorRT refuses it",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .ops = {"ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_nd_reduction
