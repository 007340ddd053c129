#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::logit_clamp_order {
namespace {

// With eps above 0.5 the bounds cross. PyTorch tests x against each; the export tests x against
// the lower, and the outcome of that against the upper.
Outcome repair(Node upper, Rewriter& rw) {
  const auto call = torch::recorded_call(upper, "aten.logit");
  if (!call || call->arg(1, "eps").number().value_or(0) <= 0.5) return no_match();
  const Value raised = upper.input(1);
  const Node lower = raised.producer();
  if (!lower.is("Where") || calls::input_of(upper.input(0), "LessOrEqual") != raised)
    return no_match();

  // No x is within both bounds.
  rw.replace(upper.output(), rw.where(lower.input(0), lower.input(1), upper.input(2)));
  return fixed("with eps above 0.5 every element was clamped to 1 - eps");
}

}  // namespace

Rule rule() {
  return {.name = "logit-clamp-order",
          .summary = "logit with eps above 0.5 that has the wrong sign below eps",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::logit_clamp_order
