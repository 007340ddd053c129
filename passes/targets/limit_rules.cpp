// The rules that a profile's limit can name. The limit says which nodes, and the legalizer finds
// the repair, so each of these is only a name and a severity.

#include "passes/targets/limit_rules.h"
#include "passes/rule.h"

#include "passes/support/illegal_nodes.h"

namespace onnx_fix::passes {

Outcome repair_limit(const IllegalNode& illegal, Rewriter& rw) {
  const Objection* objection =
      find_objection(illegal, [&](const Objection& one) { return one.rule() == rw.rule(); });
  if (objection == nullptr) return no_match("the target has no such limit on the node");
  if (illegal.node.fault() != nullptr && !objection->is_universal())
    return no_match("the node is invalid");

  const Legalized legalized = legalize(illegal.node, *objection, rw);
  Outcome outcome = outcome_of(legalized, rw.profile().describe(*objection, illegal.node));
  if (objection->limit->effect == Limit::Effect::wrong)
    outcome = std::move(outcome).changing_results();
  return legalized ? outcome : std::move(outcome).hint(objection->limit->hint);
}

// ScatterElements(reduction="add")  ->  sort by target, combine each run, and overwrite
namespace scatter_reduction_too_new {
Rule rule() {
  return {.name = "scatter-reduction-too-new",
          .summary = "A scatter has a reduction that its opset lacks",
          .on_illegal_node = repair_limit};
}
}  // namespace scatter_reduction_too_new

// Scatter(x, i, src)  ->  Cast(Scatter(Cast(x, float32), i, Cast(src, float32)))
namespace scatter_half_precision {
Rule rule() {
  return {
      .name = "scatter-half-precision",
      .summary = "A scatter reduction in float16 or bfloat16 loads in ONNX Runtime and then throws",
      .evidence = Evidence::runtime,
      .on_illegal_node = repair_limit};
}
}  // namespace scatter_half_precision

// ScatterND(x, tuples, src)  ->  ScatterElements of whole rows, in x as a matrix
namespace scatter_nd_reduction {
Rule rule() {
  return {.name = "scatter-nd-reduction",
          .summary = "ScatterND with a reduction races in ONNX Runtime, and TensorRT refuses it",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .changes_results = true,
          .on_illegal_node = repair_limit};
}
}  // namespace scatter_nd_reduction

// NonZero(scalar)  ->  NonZero(Reshape(scalar, [1]))[0:0]
namespace nonzero_of_scalar {
Rule rule() {
  return {.name = "nonzero-of-scalar",
          .summary = "ONNX Runtime gives NonZero of a scalar the wrong shape",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .on_illegal_node = repair_limit};
}
}  // namespace nonzero_of_scalar

// Attention(q, k, v, mask)  ->  Attention(q, k, v, Expand(mask, [queries, 1]))
namespace attention_mask_not_broadcast {
Rule rule() {
  return {.name = "attention-mask-not-broadcast",
          .summary = "ONNX Runtime does not broadcast an Attention mask over the queries",
          .evidence = Evidence::runtime,
          .on_illegal_node = repair_limit};
}
}  // namespace attention_mask_not_broadcast

// Conv<auto_pad = "SAME_UPPER", dilations = [2]>  ->  Conv<pads = [2, 2], dilations = [2]>
namespace same_padding_dilated {
Rule rule() {
  return {.name = "same-padding-dilated",
          .summary = "ONNX Runtime refuses or miscounts SAME padding with a dilation",
          .evidence = Evidence::runtime,
          .on_illegal_node = repair_limit};
}
}  // namespace same_padding_dilated

// Resize(x, sizes)  ->  Gather(x, pixels)
namespace resize_nearest_misplaced {
Rule rule() {
  return {.name = "resize-nearest-misplaced",
          .summary = "ONNX Runtime takes the neighbouring pixel in a nearest Resize",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .on_illegal_node = repair_limit};
}
}  // namespace resize_nearest_misplaced

// Sigmoid(x)  ->  1 / (1 + Exp(-x))        Relu(x)  ->  Where(x < 0, 0, x)
namespace fusion_lacks_kernel {
Rule rule() {
  return {.name = "fusion-lacks-kernel",
          .summary = "ONNX Runtime's optimizer fuses nodes into one that it cannot run",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .on_illegal_node = repair_limit};
}
}  // namespace fusion_lacks_kernel

// ScatterND(reduction="none")  ->  ScatterND
namespace scatter_reduction_spelled_out {
Rule rule() {
  return {.name = "scatter-reduction-spelled-out",
          .summary = "ScatterND spells out reduction=\"none\", which TensorRT refuses",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "tensorrt",
          .on_illegal_node = repair_limit};
}
}  // namespace scatter_reduction_spelled_out

// ScatterElements(x, i, src)  ->  ScatterElements(x, Cast(i, int64), src)
namespace scatter_index_narrow {
Rule rule() {
  return {.name = "scatter-index-narrow",
          .summary = "A scatter reduction has int32 indices, where TensorRT needs int64",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "tensorrt",
          .on_illegal_node = repair_limit};
}
}  // namespace scatter_index_narrow

// ReduceSum(x, Concat(a, b))  ->  ReduceSum(x, Constant)
namespace reduce_axes_not_constant {
Rule rule() {
  return {.name = "reduce-axes-not-constant",
          .summary = "The axes of a reduction are computed, where TensorRT needs a constant",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "tensorrt",
          .on_illegal_node = repair_limit};
}
}  // namespace reduce_axes_not_constant

}  // namespace onnx_fix::passes
