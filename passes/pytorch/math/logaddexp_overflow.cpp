// logaddexp is exported as log(exp(a) + exp(b)), which overflows. logaddexp2 is the same, divided
// by log(2).
//   Log(Exp(a) + Exp(b))  ->  Max(a, b) + Log(1 + Exp(-Abs(a - b)))

#include "passes/rule.h"

namespace onnx_fix::passes::logaddexp_overflow {
namespace {

using namespace pattern;

/// The natural logarithm of one term of the sum, taken from the operand itself and not from its
/// exponential.
Value exponent(Rewriter& rw, Value term, DType dtype) {
  Value x;
  if (match(term, Exp(bind(x)))) return formulas::widened(rw, x);
  if (match(term, Pow(maybe("CastLike", number(2)), bind(x)))) {
    const Value wide = formulas::widened(rw, rw.cast(x, dtype));
    return rw.mul(wide, rw.scalar(std::numbers::ln2, wide.dtype()));
  }
  // The optimizer has folded the power of a constant operand.
  return term.is_stored_constant() ? rw.op("Log", {formulas::widened(rw, term)}) : Value{};
}

Outcome repair(Node log, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(log);
  if (!head.is("aten.logaddexp") && !head.is("aten.logaddexp2"))
    return no_match("not a logaddexp call");
  const Node sum = log.input(0).producer();
  const auto site = torch::CallSite::of(log);
  if (!sum.is("Add") || !site || site->find("Abs") || site->find("Max"))
    return no_match("already exported in a stable form");
  const DType dtype = log.output().dtype();
  if (!is_float(dtype))
    return cannot_fix("log(exp(a) + exp(b)) overflows, and the operands' type is not known");

  const Value a = exponent(rw, sum.input(0), dtype);
  const Value b = exponent(rw, sum.input(1), dtype);
  if (!a || !b) return no_match("the terms are not powers of the operands");
  rw.replace(log.output(), rw.cast(calls::log_add_exp(rw, a, b), dtype));
  return fixed("the operands were exponentiated, which overflows or underflows far from 0");
}

}  // namespace

Rule rule() {
  return {.name = "logaddexp-overflow",
          .summary = "logaddexp exponentiates its operands, which overflows",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Log"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::logaddexp_overflow
