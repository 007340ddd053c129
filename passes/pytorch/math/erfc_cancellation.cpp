// erfc is exported as 1 - erf(x), which cancels to 0 in the tail.
//   1 - Erf(x)  ->  erfcx(|x|) * Exp(-x * x), or 2 minus that for x < 0; erfcx is a polynomial

#include "passes/rule.h"

#include "passes/support/erfc.h"

namespace onnx_fix::passes::erfc_cancellation {
namespace {

using namespace pattern;

/// Whether a logarithm reads the value, directly or after scaling. A logarithm magnifies the error
/// in the tail.
bool reaches_log(Value value) {
  for (const Use& use : value.uses()) {
    if (use.node.is("Log")) return true;
    if (!use.node.is("Mul") && !use.node.is("Div")) continue;
    if (std::ranges::any_of(use.node.output().uses(),
                            [](const Use& next) { return next.node.is("Log"); }))
      return true;
  }
  return false;
}

Outcome repair(Node last, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(last);
  const bool scaled = head.is("aten.special_erfcx") && last.is("Mul");
  const bool plain = (head.is("aten.erfc") || head.is("aten.special_erfc")) && last.is("Sub");
  if (!scaled && !plain) return no_match("not the end of an erfc or erfcx call");
  const Value difference = scaled ? last.input(1) : last.output();
  Value x;
  if (!match(difference, Sub(any, Erf(bind(x)))))
    return no_match("already exported in a stable form");
  if (plain && !reaches_log(last.output())) return no_match("no logarithm magnifies the error");
  if (x.dtype() == DType::unknown)
    return cannot_fix("1 - erf(x) cancels in the tail, and the type of x is not known");

  const DType dtype = is_float(x.dtype()) ? x.dtype() : DType::float32;
  rw.replace(last.output(),
             rw.cast(formulas::erfc(formulas::widened(rw, rw.cast(x, dtype)), scaled), dtype));
  return fixed("{} was computed from 1 - erf(x), which cancels to 0 in the tail",
               scaled ? "erfcx" : "erfc");
}

}  // namespace

Rule rule() {
  return {
      .name = "erfc-cancellation",
      .summary = "erfcx, log_ndtr or the logarithm of erfc is computed from 1 - erf, which cancels",
      .evidence = Evidence::recorded_call,
      .changes_results = true,
      .ops = {"Mul", "Sub"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::erfc_cancellation
