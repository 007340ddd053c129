// signbit(x) is exported as x < 0, which is false for -0. The reciprocal of -0 is -inf.
//   Less(x, 0)  ->  Or(Less(x, 0), Less(1 / x, 0))

#include "passes/rule.h"

namespace onnx_fix::passes::signbit_negative_zero {
namespace {

using namespace pattern;

Outcome repair(Node less, Rewriter& rw) {
  Value x;
  const auto site = torch::CallSite::ending_at(less, "aten.signbit");
  if (!site || site->touched_by()) return no_match("not the end of a signbit call as exported");
  if (!match(less, Less(bind(x), number(0)))) return no_match("not exported as x < 0");
  if (!is_float(x.dtype())) return no_match("only floats have a negative zero");

  const Value reciprocal = rw.div(rw.scalar(1, x.dtype()), x);
  rw.replace(less.output(), rw.op("Or", {less.output(), rw.less(reciprocal, less.input(1))}));
  return fixed("signbit(-0.0) is false, where PyTorch gives true");
}

}  // namespace

Rule rule() {
  return {.name = "signbit-negative-zero",
          .summary = "signbit is false for -0.0",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Less"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::signbit_negative_zero
