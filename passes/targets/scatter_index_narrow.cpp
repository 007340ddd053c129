// TensorRT runs a scatter reduction in a plugin that takes only int64 indices.

#include "lib/rewrite/rule.h"

namespace onnx_fix::passes::scatter_index_narrow {
namespace {

Outcome repair(Node scatter, Rewriter& rw) {
  const Value index = scatter.input(1);
  if (!scatter.has_attr("reduction") || scatter.string_attr("reduction") == "none")
    return no_match();
  if (index.dtype() == DType::unknown && scatter.graph().root().is_function()) {
    return needs_types("TensorRT needs int64 indices for a reduction, and these may be int32");
  }
  if (index.dtype() != DType::int32) return no_match();

  rw.set_input(scatter, 1, rw.cast(index, DType::int64));
  return fixed("TensorRT needs int64 indices for a reduction, and these are int32");
}

}  // namespace

Rule rule() {
  return {.name = "scatter-index-narrow",
          .summary = "A scatter reduction has int32 indices, where TensorRT needs int64",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .implied_by = {Target::tensorrt},
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_index_narrow
