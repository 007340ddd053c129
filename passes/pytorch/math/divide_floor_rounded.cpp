// 1 / 0.1 rounds up to 10, though 0.1 goes into 1 only 9 times.
//   Floor(a / b)  ->  Round((a - r) / b), minus 1 where r and b differ in sign, with r = fmod(a, b)

#include "passes/rule.h"

namespace onnx_fix::passes::divide_floor_rounded {
namespace {

/// Division by a power of two does not round.
bool divides_exactly(Value divisor) {
  int exponent = 0;
  return std::abs(std::frexp(divisor.uniform().value_or(0), &exponent)) == 0.5;
}

/// C's fmod, which is exact.
Expr fmod(Expr a, Expr b) { return Op("Mod", {a, b}, {{"fmod", std::int64_t{1}}}); }

Expr remainder(Expr a, Expr b) {
  const Expr rest = fmod(a, b);
  return Where(rest * Sign(b) < 0, rest + b, rest);
}

Expr floor_divide(Expr a, Expr b) {
  const Expr rest = fmod(a, b);
  const Expr floored = Op("Round", {(a - rest) / b}) - (rest * Sign(b) < 0).to(a->dtype());
  return Where(Equal(b, 0), a / b, floored);
}

using namespace pattern;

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

  const auto exact = is_remainder ? remainder : floor_divide;
  rw.replace(result, exact(formulas::widened(rw, a), formulas::widened(rw, b)).to(a.dtype()));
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
