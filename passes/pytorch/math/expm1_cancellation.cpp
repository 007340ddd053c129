// expm1 and log1p are exported as written, and are then 0 for x = 1e-9.
//   Exp(x) - 1,  Log(x + 1)  ->  forms that keep the digits of a small x

#include <algorithm>
#include <array>

#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/match.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/support/formulas.h"

namespace onnx_fix::passes::expm1_cancellation {
namespace {

using namespace pattern;

// Taylor coefficients from x^5 down to x^2; that of x is 1 in both.
using Terms = std::array<double, 4>;
constexpr Terms expm1_terms{1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2};
constexpr Terms log1p_terms{1.0 / 5, -1.0 / 4, 1.0 / 3, -1.0 / 2};

Value series(Rewriter& rw, Value x, const Terms& terms) {
  Value sum;
  for (const double term : terms) {
    const Value coefficient = rw.scalar(term, x.dtype());
    sum = rw.mul(sum ? rw.add(sum, coefficient) : coefficient, x);
  }
  return rw.add(rw.mul(sum, x), x);
}

/// Whether a logarithm or a division by data reads the value, or its negative. They turn its
/// absolute error, which is small, into a relative one.
bool is_magnified(Value value, bool through_negation = true) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Node reader = use.node;
    if (reader.is("Neg")) return through_negation && is_magnified(reader.output(), false);
    return reader.is("Log") || reader.is("Reciprocal") ||
           (reader.is("Div") && !reader.input(1).is_stored_constant());
  });
}

Outcome repair(Node last, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(last);
  const bool is_expm1 = (head.is("aten.expm1") || head.is("aten.special_expm1")) && last.is("Sub");
  if (!is_expm1 && !(head.is("aten.log1p") && last.is("Log")))
    return no_match("not the end of an expm1 or log1p call");
  Value x;
  if (!match(last, either(Sub(Exp(bind(x))), Log(Add(bind(x))))) || !is_float(x.dtype()))
    return no_match("already exported in a stable form");
  if (!is_magnified(last.output())) return no_match("no division or logarithm magnifies the error");

  const Value wide = calls::widened(rw, x);
  const Value one = rw.scalar(1, wide.dtype());
  const Value far =
      is_expm1 ? rw.sub(rw.op("Exp", {wide}), one) : rw.op("Log", {rw.add(wide, one)});
  // Below this the series is exact to the last bit.
  const Value reach = rw.scalar(wide.dtype() == DType::float64 ? 1e-3 : 0.05, wide.dtype());
  const Value is_near = rw.less(rw.op("Abs", {wide}), reach);
  const Value near = series(rw, wide, is_expm1 ? expm1_terms : log1p_terms);
  rw.replace(last.output(), rw.cast(rw.where(is_near, near, far), x.dtype()));
  return fixed("{}, which loses a small x",
               is_expm1 ? "expm1 was computed as exp(x) - 1" : "log1p was computed as log(x + 1)");
}

}  // namespace

Rule rule() {
  return {.name = "expm1-cancellation",
          .summary = "expm1 or log1p that loses small arguments before a division or a logarithm",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Sub", "Log"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::expm1_cancellation
