// atan2 is exported with a test of y > 0, and fails on the negative axis. Let a = Atan(y / x).
//   Where(x < 0, Where(y > 0, a + pi, a - pi), a)
//     ->  the same with tests of the sign bits, and with a slope for 0 / 0 and inf / inf

#include "passes/rule.h"

namespace onnx_fix::passes::atan2_edges {
namespace {

using namespace pattern;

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

Outcome repair(Node last, Rewriter& rw) {
  if (!torch::CallSite::ending_at(last, "aten.atan2"))
    return no_match("not the end of an atan2 call");
  // Later exporters also turn NaN into 0.
  const Value quadrants = last.input(0).producer().is("IsNaN") ? last.input(2) : last.output();
  Value y;
  Value x;
  const auto is_upper = either(op("Greater"), [](Value test) { return test.is_stored_constant(); });
  if (!match(quadrants, Where(any, Where(is_upper), Atan(Div(bind(y), bind(x))))))
    return no_match("not exported with a test of y > 0");
  if (!is_float(y.dtype()) || x.dtype() != y.dtype()) {
    return cannot_fix("atan2 is -pi for y = 0 and x < 0, and its operands' types are not known");
  }

  const Value wide_y = formulas::widened(rw, y);
  rw.replace(last.output(), rw.cast(atan2(rw, wide_y, formulas::widened(rw, x)), y.dtype()));
  return fixed("atan2 gave -pi for y = 0 and x < 0, where PyTorch gives pi");
}

}  // namespace

Rule rule() {
  return {.name = "atan2-edges",
          .summary = "atan2 is wrong on the negative x axis, for infinities and for NaN",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Where"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::atan2_edges
