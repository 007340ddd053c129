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

Expr erfcx_of_magnitude(Expr x) {
  const Expr shifted = Abs(x) + pivot;
  const Expr u = 1 - 2 * pivot / shifted;
  const auto terms =
      x->dtype() == DType::float64 ? std::span<const double>(double_terms) : single_terms;
  Expr sum = x.number(terms.front());
  for (const double term : terms.subspan(1)) sum = sum * u + term;
  return sum / shifted;
}

}  // namespace

// Negative x follow from erfc(-x) = 2 - erfc(x).
Expr erfc(Expr x, bool scaled) {
  const Expr tail = scaled ? erfcx_of_magnitude(x) : erfcx_of_magnitude(x) * Exp(-(x * x));
  const Expr whole = scaled ? 2 * Exp(x * x) : x.number(2);
  return Where(x < 0, whole - tail, tail);
}

}  // namespace onnx_fix::passes::formulas
