// PyTorch divides a variance by max(count - correction, 0). The export leaves out the maximum, so
// too few elements give a negative variance in place of infinity.
//   Div(sum, count - correction)  ->  Div(sum, Max(count - correction, 0))

#include "passes/rule.h"

namespace onnx_fix::passes::var_divisor_negative {
namespace {

Outcome repair(Node divide, Rewriter& rw) {
  const auto site = torch::CallSite::ending_at(divide, "prims.var");
  if (!site) return no_match("not the end of a var call");
  // Only an empty tensor has fewer elements than that, and its variance is NaN either way.
  if (site->call().arg(2, "correction").number().value_or(0) <= 1)
    return no_match("the correction is at most 1");
  const Value divisor = divide.input(1);
  const auto known = divisor.uniform();
  if (!is_float(divisor.dtype()) || (known ? *known >= 0 : !divisor.producer().is("Sub")))
    return no_match("the divisor cannot be negative");

  rw.set_input(divide, 1, rw.op("Max", {divisor, rw.scalar(0, divisor.dtype())}));
  return fixed(
      "with fewer elements than the correction the variance is negative, where PyTorch "
      "gives infinity or NaN");
}

}  // namespace

Rule rule() {
  return {.name = "var-divisor-negative",
          .summary = "A variance is negative where the correction exceeds the number of elements",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Div"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::var_divisor_negative
