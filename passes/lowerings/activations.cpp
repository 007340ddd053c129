// Activation functions. Where a formula selects, NaN takes the side that keeps it.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

Expr scaled(const Site& s, Expr value, std::string_view attribute) {
  const float factor = s.real(attribute);
  return factor == 1 ? value : value * factor;
}

/// The input, in a type that holds its `alpha`.
Expr beside_alpha(const Site& s) {
  const double alpha = s.real("alpha");
  return Tensor::of_reals(s.dtype(), {}, {alpha}).real(0) == alpha ? s.x : s.wide();
}

Expr slope_of(const Site& s, Expr x) {
  require(!s.node.is("PRelu") || s.version() >= 7, "its slope does not broadcast as NumPy's do");
  return s.node.is("PRelu") ? s.input(1) : x.number(s.real("alpha"));
}

Expr clamped_to_unit(Expr x) {
  if (x.builder().opset() < 11) return Op("Clip", {x}, {{"min", 0.0F}, {"max", 1.0F}});
  return Op("Clip", {x, 0, 1});
}

}  // namespace

Results relu_by_where(Site& s) { return Where(s.x < 0, 0, s.x); }
Results relu_by_max(Site& s) { return Max(s.x, 0); }

// Without an upper bound, a Clip stops at the largest finite number.
Results relu_by_clip(Site& s) {
  return is_float(s.dtype()) ? Op("Clip", {s.x, 0, infinity}) : Op("Clip", {s.x, 0});
}

Results leaky_relu_by_where(Site& s) {
  const Expr x = beside_alpha(s);
  return Where(x < 0, x * slope_of(s, x), x).to(s.dtype());
}

Results leaky_relu_by_relu(Site& s) {
  const Expr x = beside_alpha(s);
  return (Relu(x) - Relu(-x) * slope_of(s, x)).to(s.dtype());
}

Results thresholded_relu(Site& s) { return Where(beside_alpha(s) > s.real("alpha"), s.x, 0); }

Results elu(Site& s) {
  const Expr curve = Where(s.x < 0, scaled(s, formulas::expm1(s.x), "alpha"), s.x);
  return s.node.is("Selu") ? scaled(s, curve, "gamma") : curve;
}

// Only the negative part is scaled, since the positive one could overflow.
Results celu_by_elu(Site& s) {
  const Expr alpha = s.number(s.real("alpha"));
  require(s.real("alpha") > 0, "its alpha is not positive");
  return Relu(s.x) + alpha * Op("Elu", {Relu(-s.x) / -s.real("alpha")});
}

Results celu_by_where(Site& s) {
  const Expr alpha = s.number(s.real("alpha"));
  return Where(s.x < 0, alpha * formulas::expm1(s.x / alpha), s.x);
}

// An overflow of the exponential gives the right limit, 0.
Results sigmoid(Site& s) { return Reciprocal(Exp(-s.wide()) + 1).to(s.dtype()); }

// 2 sigmoid(2x) - 1 cancels near 0, where a series takes over.
Results tanh_by_sigmoid(Site& s) {
  const Expr x = s.wide();
  const Expr square = x * x;
  Expr series = x.number(62.0 / 2835);
  for (const double term : {-17.0 / 315, 2.0 / 15, -1.0 / 3, 1.0}) series = series * square + term;
  const double near = s.dtype() == DType::float64 ? 2e-3 : 0.09;
  return Where(square < near, series * x, Sigmoid(x + x) * 2 - 1).to(s.dtype());
}

Results hard_sigmoid(Site& s) { return clamped_to_unit(scaled(s, s.x, "alpha") + s.real("beta")); }

Results hard_swish_by_hard_sigmoid(Site& s) {
  require(s.dtype() != DType::float64, "an attribute cannot hold 1/6 in float64");
  return s.x * Op("HardSigmoid", {s.x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
}

Results hard_swish_by_clip(Site& s) { return s.x * clamped_to_unit(s.x / 6 + 0.5); }
Results softplus(Site& s) { return Relu(s.x) + formulas::softplus_tail(Abs(s.x)); }
Results mish_by_softplus(Site& s) { return s.x * Tanh(Op("Softplus", {s.x})); }

// With p = sigmoid(x), tanh(softplus(x)) = n / (2 - n) for n = p (2 - p), which needs no logarithm.
Results mish_by_sigmoid(Site& s) {
  const Expr p = Sigmoid(s.x);
  const Expr n = p * (2 - p);
  return s.x * (n / (2 - n));
}

Results softsign(Site& s) { return s.x / (Abs(s.x) + 1); }
Results swish(Site& s) { return s.x * Sigmoid(scaled(s, s.x, "alpha")); }

Results gelu(Site& s) {
  const Expr x = s.x;
  const Expr curve = s.text("approximate") == "tanh"
                         ? Tanh((x + x * x * 0.044715 * x) * std::sqrt(2 / std::numbers::pi))
                         : Erf(x / std::numbers::sqrt2);
  return x * 0.5 * (curve + 1);
}

Results dropout_for_inference(Site& s) {
  require(s.version() >= 7 && (!s.input(2) || s.input(2)->uniform() == 0.0),
          "it may run in training mode");
  return s.x;
}

}  // namespace onnx_fix::passes::lowerings
