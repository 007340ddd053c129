// The mean of no elements is NaN in PyTorch and NumPy, and 0 in ONNX Runtime.

#include <algorithm>
#include <limits>

#include "lib/rewrite/rule.h"
#include "passes/empty/sizes.h"

namespace onnx_fix::passes::mean_of_nothing {
namespace {

constexpr std::string_view name = "mean-of-nothing";

bool may_average_nothing(Node mean) {
  const Value x = mean.input(0);
  const auto axes = mean.axes();
  if (!axes || !may_be_empty(x)) return false;
  if (axes->empty()) return mean.int_attr("noop_with_empty_axes") != 1;
  return std::ranges::any_of(*axes, [&](std::int64_t a) { return x.dim(a).value_or(0) == 0; });
}

Outcome repair(Node mean, Rewriter& rw) {
  const Value x = mean.input(0);
  if (!is_float(x.dtype()) || !may_average_nothing(mean) || mean.made_by(name)) return no_match();

  // If the 0 is on an axis that is not reduced, the result is empty and the choice does nothing.
  const Value nothing = rw.equal(rw.op("Size", {x}), rw.integer(0));
  const Value nan = rw.scalar(std::numeric_limits<double>::quiet_NaN(), x.dtype());
  rw.replace(mean.output(), rw.where(nothing, nan, rw.copy(mean, {x})));
  return fixed("{}, and ONNX Runtime then gives 0 instead of NaN",
               is_empty(x) ? "averages no elements" : "averages a selection that may be empty")
      .only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "ONNX Runtime gives 0 for the mean or variance of no elements",
          .evidence = Evidence::runtime,
          .changes_results = true,
          .ops = {"ReduceMean"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::mean_of_nothing
