// Activation functions. Where a formula selects, NaN takes the side that keeps it.

#include <cmath>
#include <numbers>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

Value scaled(const Site& s, Value value, std::string_view attribute) {
  const float factor = s.real(attribute);
  return factor == 1 ? value : s.b.mul(value, s.number(factor));
}

Value if_negative(const Site& s, Value below) {
  return s.b.where(s.b.less(s.x, s.number(0)), below, s.x);
}

Value slope_of(const Site& s) {
  require(!s.node.is("PRelu") || s.version() >= 7, "its slope does not broadcast as NumPy's do");
  return s.node.is("PRelu") ? s.input(1) : s.number(s.real("alpha"));
}

Value clamped_to_unit(const Site& s, Value value) {
  if (s.b.opset() < 11) return s.b.op("Clip", {value}, {{"min", 0.0F}, {"max", 1.0F}});
  return s.b.op("Clip", {value, s.number(0), s.number(1)});
}

}  // namespace

Results relu_by_where(Site& s) { return if_negative(s, s.number(0)); }
Results relu_by_max(Site& s) { return s.b.op("Max", {s.x, s.number(0)}); }
Results relu_by_clip(Site& s) { return s.b.op("Clip", {s.x, s.number(0)}); }

Results leaky_relu_by_where(Site& s) { return if_negative(s, s.b.mul(s.x, slope_of(s))); }

Results leaky_relu_by_relu(Site& s) {
  const Value above = s.call("Relu", s.x);
  return s.b.sub(above, s.b.mul(s.call("Relu", s.call("Neg", s.x)), slope_of(s)));
}

Results thresholded_relu(Site& s) {
  return s.b.where(s.b.less(s.number(s.real("alpha")), s.x), s.x, s.number(0));
}

Results elu(Site& s) {
  const Value curve = if_negative(s, scaled(s, formulas::expm1({s.b, s.x}), "alpha"));
  return s.node.is("Selu") ? scaled(s, curve, "gamma") : curve;
}

Results celu_by_elu(Site& s) {
  require(s.real("alpha") > 0, "its alpha is not positive");
  const Value alpha = s.number(s.real("alpha"));
  return s.b.mul(alpha, s.call("Elu", s.b.div(s.x, alpha)));
}

Results celu_by_where(Site& s) {
  const Value alpha = s.number(s.real("alpha"));
  return if_negative(s, s.b.mul(alpha, formulas::expm1({s.b, s.b.div(s.x, alpha)})));
}

// An overflow of the exponential gives the right limit, 0.
Results sigmoid(Site& s) {
  const Value x = formulas::widened(s.b, s.x);
  const Value denominator = s.b.add(s.call("Exp", s.call("Neg", x)), s.b.scalar(1, x.dtype()));
  return s.b.cast(s.call("Reciprocal", denominator), s.dtype());
}

// 2 sigmoid(2x) - 1 cancels near 0, where a series takes over.
Results tanh_by_sigmoid(Site& s) {
  Builder& b = s.b;
  const Value x = formulas::widened(b, s.x);
  const auto number = [&](double n) { return b.scalar(n, x.dtype()); };
  const Value far = b.sub(b.mul(s.call("Sigmoid", b.add(x, x)), number(2)), number(1));
  const Value square = b.mul(x, x);
  Value series = number(62.0 / 2835);
  for (const double term : {-17.0 / 315, 2.0 / 15, -1.0 / 3, 1.0})
    series = b.add(b.mul(series, square), number(term));
  const Value is_near = b.less(square, number(x.dtype() == DType::float64 ? 2e-3 : 0.09));
  return b.cast(b.where(is_near, b.mul(series, x), far), s.dtype());
}

Results hard_sigmoid(Site& s) {
  return clamped_to_unit(s, s.b.add(scaled(s, s.x, "alpha"), s.number(s.real("beta"))));
}

Results hard_swish_by_hard_sigmoid(Site& s) {
  require(s.dtype() != DType::float64, "an attribute cannot hold 1/6 in float64");
  return s.b.mul(s.x, s.b.op("HardSigmoid", {s.x}, {{"alpha", 1.0F / 6}, {"beta", 0.5F}}));
}

Results hard_swish_by_clip(Site& s) {
  return s.b.mul(s.x, clamped_to_unit(s, s.b.add(s.b.div(s.x, s.number(6)), s.number(0.5))));
}

Results softplus(Site& s) {
  const Value above = s.call("Relu", s.x);
  return s.b.add(above, formulas::softplus_tail({s.b, s.call("Abs", s.x)}));
}

Results mish_by_softplus(Site& s) { return s.b.mul(s.x, s.call("Tanh", s.call("Softplus", s.x))); }

// With p = sigmoid(x), tanh(softplus(x)) = n / (2 - n) for n = p (2 - p), which needs no logarithm.
Results mish_by_sigmoid(Site& s) {
  const Value p = s.call("Sigmoid", s.x);
  const Value n = s.b.mul(p, s.b.sub(s.number(2), p));
  return s.b.mul(s.x, s.b.div(n, s.b.sub(s.number(2), n)));
}

Results softsign(Site& s) { return s.b.div(s.x, s.b.add(s.call("Abs", s.x), s.number(1))); }
Results swish(Site& s) { return s.b.mul(s.x, s.call("Sigmoid", scaled(s, s.x, "alpha"))); }

Results gelu(Site& s) {
  Builder& b = s.b;
  Value curve;
  if (s.text("approximate") == "tanh") {
    const Value cubic = b.mul(b.mul(b.mul(s.x, s.x), s.number(0.044715)), s.x);
    curve = s.call("Tanh", b.mul(b.add(s.x, cubic), s.number(std::sqrt(2 / std::numbers::pi))));
  } else {
    curve = s.call("Erf", b.div(s.x, s.number(std::numbers::sqrt2)));
  }
  const Value gate = b.add(curve, s.number(1));
  return b.mul(b.mul(s.x, s.number(0.5)), gate);
}

Results dropout_for_inference(Site& s) {
  require(s.version() >= 7 && (!s.input(2) || s.input(2).uniform() == 0.0),
          "it may run in training mode");
  return s.x;
}

}  // namespace onnx_fix::passes::lowerings
