#include "lib/provenance/call_site.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::divide_size_truncated {
namespace {

bool is_negative_constant(Value value) { return value.uniform().value_or(0) < 0; }

bool is_negated(Value value) {
  const Node maker = value.producer();
  if (maker.is("Mul"))
    return is_negative_constant(maker.input(0)) != is_negative_constant(maker.input(1));
  return maker.is("Neg") || is_negative_constant(value);
}

// `-(-n // k)` is how Python rounds up. ONNX's Div truncates, so the export rounds down.
Outcome repair(Node divide, Rewriter& rw) {
  if (torch::call_head(divide).target != "operator.floordiv" ||
      divide.built_by("divide-size-truncated"))
    return no_match();
  const Value dividend = divide.input(0);
  const Value divisor = divide.input(1);
  if (!is_integer(dividend.dtype()) || is_negated(dividend) == is_negated(divisor))
    return no_match();
  if (!torch::CallSite::ending_at(divide)) return no_match();

  rw.replace(divide.output(), calls::divide_integers(rw, dividend, divisor, true));
  return fixed("a negative quotient of sizes was rounded towards zero, where Python rounds down");
}

}  // namespace

Rule rule() {
  return {.name = "divide-size-truncated",
          .summary = "Python's // on a negated size, rounded towards zero",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Div"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::divide_size_truncated
