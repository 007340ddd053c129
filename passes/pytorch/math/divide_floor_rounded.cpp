// 1 / 0.1 rounds up to 10, though 0.1 goes into 1 only 9 times.
//   Floor(a / b)  ->  Round((a - r) / b), minus 1 where r and b differ in sign, with r = fmod(a, b)

#include "passes/rule.h"

namespace onnx_fix::passes::divide_floor_rounded {
namespace {

using namespace pattern;

/// Division by a power of two does not round.
bool divides_exactly(Value divisor) {
  int exponent = 0;
  return std::abs(std::frexp(divisor.uniform().value_or(0), &exponent)) == 0.5;
}

/// C's fmod, which is exact, and a mask of the elements whose sign differs from the divisor's.
struct Modulo {
  Value rest;
  Value sign_differs;
};

Modulo modulo(Rewriter& rw, Value a, Value b) {
  const Value rest = rw.op("Mod", {a, b}, {{"fmod", std::int64_t{1}}});
  const Value towards_divisor = rw.mul(rest, rw.op("Sign", {b}));
  return {.rest = rest, .sign_differs = rw.less(towards_divisor, rw.scalar(0, a.dtype()))};
}

Value remainder(Rewriter& rw, Value a, Value b) {
  const Modulo mod = modulo(rw, a, b);
  return rw.where(mod.sign_differs, rw.add(mod.rest, b), mod.rest);
}

Value floor_divide(Rewriter& rw, Value a, Value b) {
  const Modulo mod = modulo(rw, a, b);
  const Value whole = rw.op("Round", {rw.div(rw.sub(a, mod.rest), b)});
  const Value floored = rw.sub(whole, rw.cast(mod.sign_differs, a.dtype()));
  return rw.op("Where", {rw.equal(b, rw.scalar(0, a.dtype())), rw.div(a, b), floored});
}

Outcome repair(Node floor, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(floor);
  const bool is_remainder = head.is("aten.remainder");
  if (!is_remainder && !head.is("aten.floor_divide") && !head.is("aten.div"))
    return no_match("not a floor division or a remainder");
  Value a;
  Value b;
  if (!match(floor, Floor(Div(bind(a), bind(b)))) || !is_float(a.dtype()) || b.dtype() != a.dtype())
    return no_match("not the floor of a quotient of floats");
  if (divides_exactly(b)) return no_match("the divisor is a power of two");
  const auto site = torch::CallSite::of(floor);
  const Value result = site ? site->result() : Value{};
  const Value floored = floor.output();
  if (is_remainder ? !match(result, Sub(any, Mul(same(floored)))) : result != floored)
    return no_match("the call does more with the quotient");

  const Value wide_a = formulas::widened(rw, a);
  const Value wide_b = formulas::widened(rw, b);
  rw.replace(result, rw.cast(is_remainder ? remainder(rw, wide_a, wide_b)
                                          : floor_divide(rw, wide_a, wide_b),
                             a.dtype()));
  return fixed("the quotient was rounded before its floor was taken, so {}",
               is_remainder ? "1 % 0.1 was 0" : "1 // 0.1 was 10");
}

}  // namespace

Rule rule() {
  return {.name = "divide-floor-rounded",
          .summary = "Floor division or the remainder of floats is taken from the rounded quotient",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Floor"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::divide_floor_rounded
