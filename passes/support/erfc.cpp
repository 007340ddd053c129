#include "passes/support/erfc.h"

#include <array>
#include <span>

namespace onnx_fix::passes::formulas {
namespace {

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

Value erfcx_of_magnitude(Builder& b, Value x) {
  const DType dtype = x.dtype();
  const Value magnitude = b.op("Abs", {x});
  const Value shifted = b.add(magnitude, b.scalar(pivot, dtype));
  const Value u = b.op("Sub", {b.scalar(1, dtype), b.div(b.scalar(2 * pivot, dtype), shifted)});
  const auto terms = dtype == DType::float64 ? std::span<const double>(double_terms) : single_terms;
  Value sum = b.scalar(terms.front(), dtype);
  for (const double term : terms.subspan(1))
    sum = b.op("Add", {b.mul(sum, u), b.scalar(term, dtype)});
  return b.div(sum, shifted);
}

}  // namespace

// Negative x follow from erfc(-x) = 2 - erfc(x).
Value erfc(Builder& b, Value x, bool scaled) {
  const Value square = b.mul(x, x);
  Value tail = erfcx_of_magnitude(b, x);
  Value whole = b.scalar(2, x.dtype());
  if (scaled) {
    whole = b.mul(whole, b.op("Exp", {square}));
  } else {
    tail = b.mul(tail, b.op("Exp", {b.op("Neg", {square})}));
  }
  return b.op("Where", {b.less(x, b.scalar(0, x.dtype())), b.sub(whole, tail), tail});
}

}  // namespace onnx_fix::passes::formulas
