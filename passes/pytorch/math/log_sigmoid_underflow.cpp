// log_sigmoid(x) is exported as Log(Sigmoid(x)), which is -inf once Sigmoid underflows.
//   Log(Sigmoid(x))  ->  Min(x, 0) - Log(1 + Exp(-Abs(x)))

#include "passes/rule.h"

namespace onnx_fix::passes::log_sigmoid_underflow {
namespace {

using namespace pattern;

Outcome repair(Node log, Rewriter& rw) {
  Value x;
  if (!torch::call_head(log).is("aten.log_sigmoid")) return no_match("not a log_sigmoid call");
  if (!match(log, Log(Sigmoid(bind(x))))) return no_match("already exported in a stable form");
  if (!is_float(x.dtype()))
    return cannot_fix("log(sigmoid(x)) underflows, and the type of x is not known");

  const Expr wide = formulas::widened(rw, x);
  rw.replace(log.output(), (Min(wide, 0) - formulas::softplus_tail(Abs(wide))).to(x.dtype()));
  return fixed(
      "logsigmoid was computed as log(sigmoid(x)), which is -inf once the sigmoid rounds to 0");
}

}  // namespace

Rule rule() {
  return {.name = "log-sigmoid-underflow",
          .summary = "logsigmoid is computed as the logarithm of a sigmoid, which underflows",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Log"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::log_sigmoid_underflow
