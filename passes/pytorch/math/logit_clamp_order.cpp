// With eps above 0.5 the bounds of logit cross. PyTorch tests x against each of them, and the
// export tests the outcome of the first test, r = Where(x < eps, eps, x), against the second.
//   Where(r <= 1 - eps, r, 1 - eps)  ->  Where(x < eps, eps, 1 - eps)

#include "passes/rule.h"

namespace onnx_fix::passes::logit_clamp_order {
namespace {

using namespace pattern;

Outcome repair(Node upper, Rewriter& rw) {
  const auto call = torch::recorded_call(upper, "aten.logit");
  if (!call || call->arg(1, "eps").number().value_or(0) <= 0.5)
    return no_match("not a logit call with eps above 0.5");
  const Value raised = upper.input(1);
  const Node lower = raised.producer();
  if (!match(upper, Where(LessOrEqual(same(raised)), Where())))
    return no_match("the upper bound is not tested after the lower");

  // No x is within both bounds.
  rw.replace(upper.output(), rw.where(lower.input(0), lower.input(1), upper.input(2)));
  return fixed("with eps above 0.5 every element was clamped to 1 - eps");
}

}  // namespace

Rule rule() {
  return {.name = "logit-clamp-order",
          .summary = "logit with eps above 0.5 has the wrong sign for inputs below eps",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::logit_clamp_order
