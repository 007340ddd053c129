// ONNX Runtime miscounts the padding of an average where it differs between axes.
//   AveragePool<count_include_pad = 1>(x)  ->  AveragePool(x) * cells inside / cells in all

#include "passes/rule.h"
#include "passes/support/pool_windows.h"

namespace onnx_fix::passes::avg_pool_padding_miscounted {
namespace {

using calls::PoolWindows;

constexpr int first_affected_opset = 19;

/// The runtime reads each axis's end from the pads as if starts and ends alternated.
bool is_misread(const PoolWindows& windows) {
  const std::size_t rank = windows.kernel.size();
  for (std::size_t k = 0; k < rank; ++k) {
    const std::int64_t end = windows.pads[rank + k];
    const std::int64_t read = windows.pads[(2 * k) + 1];
    if (read < end || (read > end && windows.ceil_mode)) return true;
  }
  return false;
}

Outcome repair(Node pool, Rewriter& rw) {
  if (pool.int_attr("count_include_pad") != 1 || rw.opset() < first_affected_opset)
    return no_match("it counts no padding, or its opset is before 19");
  const auto windows = PoolWindows::of(pool);
  if (!windows || !is_misread(*windows)) return no_match("the runtime reads its padding right");
  const Value x = pool.input(0);
  if (x.dtype() == DType::unknown)
    return cannot_fix(
        "ONNX Runtime 1.24 miscounts this padding, and the input's type is not known");

  const Value mean = rw.copy(pool, {}, {{"count_include_pad", std::int64_t{0}}});
  const Value inside = rw.cast(windows->count_cells(rw, x, mean, false), DType::float32);
  const Value all = rw.cast(windows->count_cells(rw, x, mean, true), DType::float32);
  rw.replace(pool.output(), rw.mul(mean, rw.cast(rw.div(inside, all), x.dtype())));
  return fixed(
      "ONNX Runtime 1.24 divides by the wrong count where the padding differs between axes");
}

}  // namespace

Rule rule() {
  return {.name = "avg-pool-padding-miscounted",
          .summary = "Average pooling whose padding ONNX Runtime 1.24 miscounts",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"AveragePool"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::avg_pool_padding_miscounted
