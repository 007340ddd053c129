#include "passes/pytorch/scatter/support/lowering.h"

namespace onnx_fix::passes::scatter_reduction_too_new {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction = reduction_at_some_call(
      node, [&](Reduction passed) { return rw.opset() < native_since(passed); });
  const auto since = native_since(reduction);
  if (!is_scatter(node) || !since || rw.opset() >= *since) return no_match();

  const auto native = fmt::format("--opset {} would keep the faster native form", *since);
  if (auto refused = refusal(node.input(0), reduction)) return std::move(*refused).hint(native);
  if (node.input(0).dtype() == DType::uint64 && since == native_since(Reduction::max)) {
    return cannot_fix("opset {} has no reduction \"{}\", and cannot compare uint64", rw.opset(),
                      reduction)
        .hint(native);
  }
  rw.replace(node.output(), as_elements(rw, node, [&](const Scatter& scatter) {
               return expand(rw, scatter, reduction);
             }));
  return fixed("opset {} has no reduction \"{}\"; {}", rw.opset(), reduction, native);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-reduction-too-new",
          .summary = "A scatter has a reduction that its opset lacks",
          .ops = {"ScatterElements", "ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_reduction_too_new
