// isinf is exported with a Cast to float32, in which a large float64 is infinite.
//   IsInf(Cast<float32>(x))  ->  IsInf(x)

#include "passes/rule.h"

namespace onnx_fix::passes::isinf_narrowed {
namespace {

Outcome repair(Node test, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(test);
  if (!head.is("aten.isinf") && !head.is("aten.isposinf") && !head.is("aten.isneginf"))
    return no_match("not an isinf call");
  const Node cast = test.input(0).producer();
  if (!cast.is("Cast") || !torch::same_call(cast, test) || cast.input(0).dtype() != DType::float64)
    return no_match("the call does not narrow a float64");

  rw.set_input(test, 0, cast.input(0));
  return fixed("float64 was cast to float32 first, so numbers above 3.4e38 counted as infinite");
}

}  // namespace

Rule rule() {
  return {.name = "isinf-narrowed",
          .summary = "isinf casts a float64 to float32 before it tests it",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"IsInf"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::isinf_narrowed
