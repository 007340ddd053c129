// PyTorch accumulates half-precision values in float32. ONNX leaves that to the runtime.
//   ReduceSum(x)  ->  Cast(ReduceSum(Cast(x, float32)), float16)

#include "passes/rule.h"

namespace onnx_fix::passes::reduction_half_accumulation {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  const DType half = node.input(0).dtype();
  if (!node.domain().empty() || !is_half(half))
    return no_match("its input is not in half precision");

  const Value wide = rw.copy(node, {rw.cast(node.input(0), DType::float32)});
  rw.replace(node.output(), rw.cast(wide, half));
  return fixed("a runtime may accumulate this in {}, which {}", half,
               half == DType::float16 ? "overflows above 65504" : "rounds 256 + 1 to 256");
}

}  // namespace

Rule rule() {
  return {.name = "reduction-half-accumulation",
          .summary = "A float16 or bfloat16 mean, sum or norm may overflow while it accumulates",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .default_target = "tensorrt",
          .ops = {"CumSum", "GlobalAveragePool", "GlobalLpPool", "LpNormalization",
                  "MeanVarianceNormalization", "ReduceL1", "ReduceL2", "ReduceLogSum",
                  "ReduceLogSumExp", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::reduction_half_accumulation
