// any() and all() are exported as the maximum and the minimum of zeros and ones. The maximum of no
// elements is the lowest integer, which counts as true. ONNX Runtime 1.26 gives 0 for both.
//   ReduceMax(x)  ->  ReduceMax(x) if there are elements, and 0 otherwise; 1 for ReduceMin

#include "passes/rule.h"
#include "passes/support/emptiness.h"

namespace onnx_fix::passes::any_all_of_nothing {
namespace {

Outcome repair(Node reduce, Rewriter& rw) {
  const bool is_all = reduce.is("ReduceMin");
  const Value x = reduce.input(0);
  if (!torch::call_head(reduce).is(is_all ? "aten.all" : "aten.any") || x.dtype() != DType::int64)
    return no_match("not the reduction of an any or all call");
  if (!may_reduce_nothing(reduce)) return no_match("it always gets elements");

  rw.replace(reduce.output(), reduce_or_else(rw, reduce, is_all ? 1 : 0));
  if (!is_all) return fixed("any() may get no elements, and is then true");
  return fixed("all() may get no elements, and is then false in ONNX Runtime 1.26")
      .by(Evidence::runtime);
}

}  // namespace

Rule rule() {
  return {.name = "any-all-of-nothing",
          .summary = "any() of no elements is true, or all() of no elements is false",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"ReduceMax", "ReduceMin"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::any_all_of_nothing
