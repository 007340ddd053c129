// xlogy(x, y) is NaN where y is NaN, and otherwise 0 where x is 0. The export tests in the other
// order.
//   Where(x == 0, x, Where(IsNaN(y), y, p))  ->  Where(IsNaN(y), y, Where(x == 0, x, p))

#include "passes/rule.h"

namespace onnx_fix::passes::xlogy_nan_lost {
namespace {

using namespace pattern;

Outcome repair(Node select, Rewriter& rw) {
  Node inner;
  if (!torch::CallSite::ending_at(select, "aten.xlogy"))
    return no_match("not the end of an xlogy call");
  if (!match(select, Where(op("Equal"), any, bind(inner, Where(op("IsNaN"))))))
    return no_match("it does not test for 0 before it tests for NaN");

  const Value unless_nan = rw.where(select.input(0), select.input(1), inner.input(2));
  rw.replace(select.output(), rw.where(inner.input(0), inner.input(1), unless_nan));
  return fixed("xlogy(0, NaN) is 0, where PyTorch gives NaN");
}

}  // namespace

Rule rule() {
  return {.name = "xlogy-nan-lost",
          .summary = "xlogy(0, NaN) is 0 and not NaN",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::xlogy_nan_lost
