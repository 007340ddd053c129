// Elementwise arithmetic.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/lowerings/lowerings.h"
#include "passes/support/erfc.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

void require_float(const Site& s) { require(is_float(s.dtype()), "its input is no float"); }

/// The second input of a binary operator.
Value operand(const Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  return s.input(1);
}

/// Whether `value` has one element, and adds no axis to `other` by broadcasting.
bool is_single(Value value, Value other) {
  const auto shape = value.static_shape();
  return shape && std::ranges::count(*shape, 1) == std::ssize(*shape) &&
         std::ssize(*shape) <= other.rank().value_or(0);
}

double constant_exponent(const Site& s) {
  const auto exponent = s.input(1).uniform();
  if (!exponent || !is_single(s.input(1), s.x)) throw Obstacle("its exponent is no constant");
  return *exponent;
}

/// A remainder that has the sign of the dividend, with that of the divisor instead.
Value with_sign_of_divisor(const Site& s, Value remainder) {
  Builder& b = s.b;
  const Value divisor = s.input(1);
  const Value is_opposite = b.less(b.mul(s.call("Sign", divisor), remainder), s.number(0));
  return b.where(is_opposite, b.add(remainder, divisor), remainder);
}

}  // namespace

Results neg_by_mul(Site& s) { return s.b.mul(s.x, s.number(-1)); }
Results neg_by_sub(Site& s) { return s.b.sub(s.number(0), s.x); }
Results sub_by_add(Site& s) { return s.b.add(s.x, s.call("Neg", operand(s))); }
Results add_by_sub(Site& s) { return s.b.sub(s.x, s.call("Neg", operand(s))); }
Results reciprocal(Site& s) { return s.b.div(s.number(1), s.x); }

Results div_by_reciprocal(Site& s) {
  require_float(s);
  return s.b.mul(s.x, s.call("Reciprocal", operand(s)));
}

Results abs_by_where(Site& s) {
  if (is_unsigned(s.dtype())) return s.x;
  return s.b.where(s.b.less(s.x, s.number(0)), s.call("Neg", s.x), s.x);
}

Results abs_by_relu(Site& s) {
  require_float(s);
  const Value above = s.call("Relu", s.x);
  return s.b.add(above, s.call("Relu", s.call("Neg", s.x)));
}

Results sign(Site& s) {
  const Value rest = s.b.where(s.b.less(s.number(0), s.x), s.number(1), s.x);
  return is_unsigned(s.dtype()) ? rest : s.b.where(s.b.less(s.x, s.number(0)), s.number(-1), rest);
}

Results sum(Site& s) {
  Value total = s.x;
  for (std::size_t i = 1; i < s.inputs().size(); ++i) total = s.b.add(total, s.input(i));
  return total;
}

Results mean(Site& s) {
  return s.b.div(s.b.op("Sum", s.inputs()), s.number(static_cast<double>(s.inputs().size())));
}

Results round_integer(Site& s) {
  require(is_integer(s.dtype()), "");
  return s.x;
}

Results ceil_by_floor(Site& s) { return s.call("Neg", s.call("Floor", s.call("Neg", s.x))); }

// From 2^52 on every float is whole, and a Cast to an integer may overflow.
Results floor_by_cast(Site& s) {
  require_float(s);
  Builder& b = s.b;
  const Value truncated = b.cast(b.cast(s.x, DType::int64), s.dtype());
  const Value floored = b.sub(truncated, b.cast(b.less(s.x, truncated), s.dtype()));
  return b.where(b.less(s.call("Abs", s.x), s.number(0x1p52)), floored, s.x);
}

Results mod_by_fmod(Site& s) {
  require(s.integer("fmod") == 0 && is_float(s.dtype()), "");
  return with_sign_of_divisor(s, s.b.op("Mod", s.inputs(), {{"fmod", 1}}));
}

Results mod_by_div(Site& s) {
  require(is_integer(s.dtype()), "");
  const Value remainder = s.b.sub(s.x, s.b.mul(s.b.div(s.x, s.input(1)), s.input(1)));
  return s.integer("fmod") != 0 || is_unsigned(s.dtype()) ? remainder
                                                          : with_sign_of_divisor(s, remainder);
}

Results pow_by_products(Site& s) {
  Builder& b = s.b;
  const double exponent = constant_exponent(s);
  const double halves = 2 * std::abs(exponent);
  constexpr double most_halves = 128;
  require(halves == std::floor(halves) && halves <= most_halves,
          "its exponent is no small multiple of one half");
  require(is_float(s.dtype()) || (exponent >= 0 && exponent == std::floor(exponent)),
          "its result would be a fraction");
  if (exponent == 0) return formulas::ones_like({b, s.x});

  Value power = halves > 4 ? formulas::widened(b, s.x) : s.x;
  Value result = std::fmod(halves, 2) != 0 ? s.call("Sqrt", power) : Value{};
  for (auto rest = static_cast<unsigned>(halves / 2); rest > 0; rest /= 2) {
    if (rest % 2 != 0) result = result ? b.mul(result, power) : power;
    if (rest > 1) power = b.mul(power, power);
  }
  return b.cast(exponent < 0 ? s.call("Reciprocal", result) : result, s.dtype());
}

// A negative base gives NaN in both forms, since the exponent is a fraction.
Results pow_by_logarithm(Site& s) {
  require_float(s);
  const double exponent = constant_exponent(s);
  require(exponent != std::floor(exponent), "its exponent is whole, so its base may be negative");
  const Value x = formulas::widened(s.b, s.x);
  return s.b.cast(s.call("Exp", s.b.mul(s.call("Log", x), s.b.scalar(exponent, x.dtype()))),
                  s.dtype());
}

Results pow_of_constant_base(Site& s) {
  require_float(s);
  const double base = s.x.uniform().value_or(0);
  require(base > 0 && base != 1 && std::isfinite(base) && is_single(s.x, s.input(1)),
          "neither its exponent nor its base is a constant");
  const Value exponent = formulas::widened(s.b, s.b.cast(s.input(1), s.dtype()));
  return s.b.cast(s.call("Exp", s.b.mul(exponent, s.b.scalar(std::log(base), exponent.dtype()))),
                  s.dtype());
}

Results sqrt_by_pow(Site& s) { return s.b.op("Pow", {s.x, s.number(0.5)}); }

// 1 - erfc(x) cancels near 0, where the Taylor series takes over.
Results error_function(Site& s) {
  require_float(s);
  Builder& b = s.b;
  const Value x = formulas::widened(b, s.x);
  const auto number = [&](double n) { return b.scalar(n, x.dtype()); };
  const Value square = b.mul(x, x);
  Value series;
  for (int n = x.dtype() == DType::float64 ? 12 : 6; n >= 0; --n) {
    const Value term = number((n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi /
                              (std::tgamma(n + 1) * ((2 * n) + 1)));
    series = series ? b.add(b.mul(series, square), term) : term;
  }
  const Value near = b.mul(series, x);
  const Value far = b.op("Sub", {number(1), formulas::erfc({b, x}, /*scaled=*/false)});
  return b.cast(b.op("Where", {b.less(square, number(0.25)), near, far}), s.dtype());
}

Results exp_minus_one(Site& s) {
  return s.b.cast(formulas::expm1(formulas::widened(s.b, s.x)), s.dtype());
}
Results log_one_plus(Site& s) {
  return s.b.cast(formulas::log1p(formulas::widened(s.b, s.x)), s.dtype());
}

// 1 - 2 sin²(x / 2). Halving is exact, where adding π/2 would lose the digits of a large x.
Results cosine(Site& s) {
  const Value sine = s.call("Sin", s.b.mul(s.x, s.number(0.5)));
  return s.b.sub(s.number(1), s.b.mul(s.b.mul(sine, sine), s.number(2)));
}

Results tangent(Site& s) {
  const Value sine = s.call("Sin", s.x);
  return s.b.div(sine, s.call("Cos", s.x));
}

Results hyperbolic_cosine(Site& s) {
  const Value root = s.call("Exp", s.b.mul(s.call("Abs", s.x), s.number(0.5)));
  const Value half =
      s.b.mul(s.b.mul(root, s.number(0.5)), root);  // overflows only with cosh itself
  return s.b.add(half, s.b.div(s.number(0.25), half));
}

Results hyperbolic_sine(Site& s) {
  const Value tanh = s.call("Tanh", s.x);
  return s.b.mul(tanh, s.call("Cosh", s.x));
}

Results inverse_hyperbolic_tangent(Site& s) {
  const Value above = formulas::log1p({s.b, s.x});
  return s.b.mul(s.b.sub(above, formulas::log1p({s.b, s.call("Neg", s.x)})), s.number(0.5));
}

Results cast_like(Site& s) {
  const DType like = s.input(1).dtype();
  require(like != DType::unknown, "the type that it casts to is not known");
  Attrs attrs{{"to", static_cast<std::int64_t>(like)}};
  // These act only on the narrowest floats, which come with the attributes.
  for (const char* name : {"saturate", "round_mode"}) {
    if (const auto value = s.node.attr(name); value && !is_ordinary(like))
      attrs.push_back({name, *value});
  }
  return s.b.op("Cast", {s.x}, attrs);
}

}  // namespace onnx_fix::passes::lowerings
