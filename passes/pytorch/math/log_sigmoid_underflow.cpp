#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::log_sigmoid_underflow {
namespace {

Outcome repair(Node log, Rewriter& rw) {
  const Value x = calls::input_of(log.input(0), "Sigmoid");
  if (!x || !torch::call_head(log).is("aten.log_sigmoid")) return no_match();
  if (!is_float(x.dtype()))
    return needs_types("log(sigmoid(x)) underflows, and the type of x is not known");

  const Value wide = calls::widened(rw, x);
  const Value linear = rw.op("Min", {wide, rw.scalar(0, wide.dtype())});
  const Value tail = calls::softplus_tail(rw, rw.op("Abs", {wide}));
  rw.replace(log.output(), rw.cast(rw.sub(linear, tail), x.dtype()));
  return fixed(
      "logsigmoid was computed as log(sigmoid(x)), which is -inf once the sigmoid rounds to 0");
}

}  // namespace

Rule rule() {
  return {.name = "log-sigmoid-underflow",
          .summary = "logsigmoid computed as the log of a sigmoid",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Log"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::log_sigmoid_underflow
