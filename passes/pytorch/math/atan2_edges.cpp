#include <numbers>

#include "lib/provenance/call_site.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::atan2_edges {
namespace {

/// Whether the sign bit is set: the reciprocal tells -0 from 0.
Value is_negative(Rewriter& rw, Value value) {
  const Value nonzero = rw.add(value, rw.op("Reciprocal", {value}));
  return rw.less(nonzero, rw.scalar(0, value.dtype()));
}

Value atan2(Rewriter& rw, Value y, Value x) {
  // Between two zeros or two infinities the quotient is NaN.
  const Value on_diagonal = rw.op("Equal", {rw.op("Abs", {y}), rw.op("Abs", {x})});
  const Value unit = rw.op("Mul", {rw.op("Sign", {y}), rw.op("Sign", {x})});
  const Value angle = rw.op("Atan", {rw.where(on_diagonal, unit, rw.div(y, x))});
  const Value half_turn =
      rw.op("Where", {is_negative(rw, y), rw.scalar(-std::numbers::pi, y.dtype()),
                      rw.scalar(std::numbers::pi, y.dtype())});
  return rw.op("Where", {is_negative(rw, x), rw.add(angle, half_turn), angle});
}

// The export is where(x < 0, where(y > 0, a + pi, a - pi), a) with a = atan(y / x), and in later
// versions turns NaN into 0.
Outcome repair(Node last, Rewriter& rw) {
  if (last.built_by("atan2-edges") || !torch::CallSite::ending_at(last, "aten.atan2"))
    return no_match();
  const Value quadrants = last.input(0).producer().is("IsNaN") ? last.input(2) : last.output();
  const Value slope = calls::input_of(calls::input_of(quadrants, "Where", 2), "Atan");
  const Value y = calls::input_of(slope, "Div", 0);
  const Value x = calls::input_of(slope, "Div", 1);
  const Value upper = calls::input_of(calls::input_of(quadrants, "Where", 1), "Where");
  if (!x || !(upper.producer().is("Greater") || upper.is_stored_constant())) return no_match();
  if (!is_float(y.dtype()) || x.dtype() != y.dtype()) {
    return needs_types("atan2 is -pi for y = 0 and x < 0, and its operands' types are not known");
  }

  const Value wide_y = calls::widened(rw, y);
  rw.replace(last.output(), rw.cast(atan2(rw, wide_y, calls::widened(rw, x)), y.dtype()));
  return fixed("atan2 gave -pi for y = 0 and x < 0, where PyTorch gives pi");
}

}  // namespace

Rule rule() {
  return {.name = "atan2-edges",
          .summary = "atan2 that is wrong on the negative axis, at infinity and for NaN",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::atan2_edges
