// erfc is exported as 1 - erf(x), which cancels to 0 in the tail.
//   1 - Erf(x)  ->  erfcx(|x|) * Exp(-x * x), or 2 less that for x < 0, with a polynomial for erfcx

#include <algorithm>
#include <array>
#include <span>

#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/match.h"
#include "lib/rewrite/rule.h"
#include "passes/lowerings/formulas.h"

namespace onnx_fix::passes::erfc_cancellation {
namespace {

using namespace pattern;

// (x + 3) erfcx(x) as a polynomial in u = (x - 3) / (x + 3), highest power first: its Chebyshev
// interpolants over all x >= 0. The relative error is 3e-7 in float32 and 5e-15 in float64.
constexpr double pivot = 3;
constexpr std::array single_terms{7.04052547e-05, -0.000210780112, -0.000514313616, 0.00297303264,
                                  -0.00122668867, -0.0268014665,   0.119530258,     -0.310471784,
                                  0.590228233,    -0.883394229,    1.07400691};
constexpr std::array double_terms{
    -4.960923403356923e-09,  1.8632702074525816e-08, 5.688660205463291e-08,
    -1.7088047153318841e-07, -4.261614564568205e-07, 9.264450374175277e-07,
    2.7844023156426918e-06,  -4.696679952057302e-06, -1.7483091969037466e-05,
    3.0373819692296463e-05,  0.00010756667467302917, -0.0002767707308440243,
    -0.0005483110047100852,  0.003034060746024829,   -0.0012124164368365142,
    -0.026827234502485437,   0.11952776127334132,    -0.3104672619060058,
    0.5902283571044975,      -0.8833944531698121,    1.0740069070883376};

Value erfcx_of_magnitude(Rewriter& rw, Value x) {
  const DType dtype = x.dtype();
  const Value magnitude = rw.op("Abs", {x});
  const Value shifted = rw.add(magnitude, rw.scalar(pivot, dtype));
  const Value u = rw.op("Sub", {rw.scalar(1, dtype), rw.div(rw.scalar(2 * pivot, dtype), shifted)});
  const auto terms = dtype == DType::float64 ? std::span<const double>(double_terms) : single_terms;
  Value sum = rw.scalar(terms.front(), dtype);
  for (const double term : terms.subspan(1))
    sum = rw.op("Add", {rw.mul(sum, u), rw.scalar(term, dtype)});
  return rw.div(sum, shifted);
}

/// erfc(x), times exp(x^2) if `scaled`. Negative x follow from erfc(-x) = 2 - erfc(x).
Value complement(Rewriter& rw, Value x, bool scaled) {
  const Value square = rw.mul(x, x);
  Value tail = erfcx_of_magnitude(rw, x);
  Value whole = rw.scalar(2, x.dtype());
  if (scaled) {
    whole = rw.mul(whole, rw.op("Exp", {square}));
  } else {
    tail = rw.mul(tail, rw.op("Exp", {rw.op("Neg", {square})}));
  }
  return rw.op("Where", {rw.less(x, rw.scalar(0, x.dtype())), rw.sub(whole, tail), tail});
}

/// Whether a logarithm reads the value, at once or after scaling. It makes the tail's error large.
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
             rw.cast(complement(rw, formulas::widened(rw, rw.cast(x, dtype)), scaled), dtype));
  return fixed("{} was computed from 1 - erf(x), which cancels to 0 in the tail",
               scaled ? "erfcx" : "erfc");
}

}  // namespace

Rule rule() {
  return {.name = "erfc-cancellation",
          .summary = "erfcx, log_ndtr or the log of erfc computed from 1 - erf",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Mul", "Sub"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::erfc_cancellation
