// Elementwise arithmetic.

#include "lib/tensor/portable_math.h"
#include "passes/lowerings/lowerings.h"
#include "passes/support/erfc.h"

namespace onnx_fix::passes::lowerings {
namespace {

void require_float(const Site& s) { require(is_float(s.dtype()), "its input is no float"); }

Expr signed_input(const Site& s) {
  require(s.x->dtype() != DType::boolean, "a truth value has no negative");
  return s.x;
}

/// The second input of a binary operator.
Expr operand(const Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  return s.input(1);
}

/// The number that `value` holds, if it has one element and adds no axis to `other`.
std::optional<double> single_number(Value value, Value other) {
  const auto shape = value.static_shape();
  const bool is_single = shape && std::ranges::count(*shape, 1) == std::ssize(*shape) &&
                         std::ssize(*shape) <= other.rank().value_or(0);
  return is_single ? value.uniform() : std::nullopt;
}

double constant_exponent(const Site& s) {
  if (const auto exponent = single_number(s.input(1), s.x)) return *exponent;
  throw Obstacle("its exponent is no constant");
}

/// Pow takes a fractional power of minus infinity, where Sqrt and Log give NaN.
Expr without_minus_infinity(Site& s, Expr x, double instead) {
  if (s.may_assume("its input is never minus infinity")) return x;
  return Where(Equal(x, -infinity), instead, x);
}

/// By repeated squaring.
Expr raised(Site& s, double exponent) {
  const double halves = 2 * std::abs(exponent);
  const bool has_root = exponent != std::floor(exponent);
  constexpr double most_halves = 128;
  require(halves == std::floor(halves) && halves <= most_halves,
          "its exponent is no small multiple of one half");
  require(is_float(s.dtype()) || (exponent >= 0 && !has_root), "its result would be a fraction");
  if (exponent == 0) return formulas::ones_like(s.x);

  const bool is_one_step = exponent == -1 || exponent == 0.5 || exponent == 1 || exponent == 2;
  Expr power = is_one_step ? s.x : s.wide();
  if (has_root) power = without_minus_infinity(s, power, infinity);
  Expr result = has_root ? Sqrt(power) : Expr(s.b, {});
  for (auto rest = static_cast<unsigned>(halves / 2); rest > 0; rest /= 2) {
    if (rest % 2 != 0) result = result ? result * power : power;
    if (rest > 1) power = power * power;
  }
  return (exponent < 0 ? Reciprocal(result) : result).to(s.dtype());
}

/// A remainder that has the sign of the dividend, with that of the divisor instead.
Expr with_sign_of(Expr divisor, Expr remainder) {
  return Where(Sign(divisor) * remainder < 0, remainder + divisor, remainder);
}

}  // namespace

Results neg_by_mul(Site& s) { return signed_input(s) * -1; }
Results neg_by_sub(Site& s) { return -0.0 - signed_input(s); }
Results sub_by_add(Site& s) { return s.x + -operand(s); }
Results add_by_sub(Site& s) { return s.x - -operand(s); }
Results reciprocal(Site& s) { return 1 / s.x; }

Results div_by_power_of_two(Site& s) {
  require_float(s);
  const double divisor = single_number(operand(s), s.x).value_or(0);
  const int exponent = std::isnormal(divisor) ? std::ilogb(divisor) : 0;
  constexpr int most_in_float16 = 14;
  require_form(
      std::abs(divisor) == std::ldexp(1, exponent) && std::abs(exponent) <= most_in_float16,
      "its divisor is no small power of two");
  return s.x * (1 / divisor);
}

// The reciprocal of a small float16 overflows.
Results div_by_reciprocal(Site& s) {
  require_float(s);
  const Expr x = s.wide();
  return (x * Reciprocal(operand(s).to(x->dtype()))).to(s.dtype());
}

// No quotient of two float32 numbers is so near a tie that the error of float64 could tip it.
Results div_in_float64(Site& s) {
  require(s.dtype() == DType::float32 || is_half(s.dtype()), "no float is wider than its own");
  return (s.x.to(DType::float64) * Reciprocal(operand(s).to(DType::float64))).to(s.dtype());
}

// Both zeros become +0.
Results abs_by_where(Site& s) {
  return is_unsigned(s.dtype()) ? s.x : Where(s.x > 0, s.x, 0 - s.x);
}

Results abs_by_relu(Site& s) {
  require_float(s);
  return Relu(s.x) + Relu(-s.x);
}

Results sign(Site& s) {
  const Expr rest = Where(s.x > 0, 1, s.x);
  return is_unsigned(s.dtype()) ? rest : Where(s.x < 0, -1, rest);
}

// A partial sum of float16 may overflow where the whole does not.
Results sum(Site& s) {
  const auto count = s.inputs().size();
  const bool is_mean = s.node.is("Mean");
  Expr total = is_mean || count > 2 ? s.wide() : s.x;
  for (std::size_t i = 1; i < count; ++i) total = total + s.input(i).to(total->dtype());
  return (is_mean ? total / count : total).to(s.dtype());
}

Results round_integer(Site& s) {
  require_form(is_integer(s.dtype()), "its input is no integer");
  return s.x;
}

Results ceil_by_floor(Site& s) { return -Floor(-s.x); }

// From 2^52 on every float is whole, and a Cast to an integer may overflow.
Results floor_by_cast(Site& s) {
  require_float(s);
  const Expr truncated = s.x.to(DType::int64).to(s.dtype());
  return Where(Abs(s.x) < 0x1p52, truncated - (s.x < truncated).to(s.dtype()), s.x);
}

Results mod_by_fmod(Site& s) {
  require_form(s.integer("fmod") == 0 && is_float(s.dtype()),
               "it is no floored remainder of floats");
  return with_sign_of(s.input(1), Op("Mod", {s.x, s.input(1)}, {{"fmod", 1}}));
}

Results mod_by_div(Site& s) {
  require_form(is_integer(s.dtype()), "its inputs are no integers");
  const Expr divisor = s.input(1);
  const Expr remainder = s.x - s.x / divisor * divisor;
  const bool is_floored = s.integer("fmod") == 0 && !is_unsigned(s.dtype());
  return is_floored ? with_sign_of(divisor, remainder) : remainder;
}

Results pow_by_products(Site& s) {
  const double exponent = constant_exponent(s);
  require_form(exponent == 0.5 || (exponent >= -1 && exponent == std::floor(exponent)),
               "its power is no plain product");
  return raised(s, exponent);
}

Results pow_by_root_and_reciprocal(Site& s) { return raised(s, constant_exponent(s)); }

// A negative base gives NaN in both forms, since the exponent is a fraction.
Results pow_by_logarithm(Site& s) {
  require_float(s);
  const double exponent = constant_exponent(s);
  require(exponent != std::floor(exponent), "its exponent is whole, so its base may be negative");
  return Exp(Log(without_minus_infinity(s, s.wide(), infinity)) * exponent).to(s.dtype());
}

Results pow_of_constant_base(Site& s) {
  require_float(s);
  const double base = single_number(s.x, s.input(1)).value_or(0);
  require(base > 0 && base != 1 && std::isfinite(base),
          "neither its exponent nor its base is a constant");
  return Exp(s.input(1).to(s.wide()->dtype()) * natural_log(base)).to(s.dtype());
}

Results sqrt_by_pow(Site& s) { return Pow(without_minus_infinity(s, s.x, -1), 0.5); }

// 1 - erfc(x) cancels near 0, where the Taylor series takes over.
Results error_function(Site& s) {
  require_float(s);
  const Expr x = s.wide();
  const Expr square = x * x;
  const auto term = [](int n) {
    double factorial = 1;
    for (int k = 2; k <= n; ++k) factorial *= k;
    return (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi / (factorial * ((2 * n) + 1));
  };
  int n = s.dtype() == DType::float64 ? 12 : 6;
  Expr series = x.number(term(n));
  while (n > 0) series = series * square + term(--n);
  return Where(square < 0.25, series * x, 1 - formulas::erfc(x, /*scaled=*/false)).to(s.dtype());
}

Results exp_minus_one(Site& s) { return formulas::expm1(s.wide()).to(s.dtype()); }
Results log_one_plus(Site& s) { return formulas::log1p(s.wide()).to(s.dtype()); }

// Halving is exact, where adding π/2 would lose the digits of a large x.
Results cosine(Site& s) {
  const Expr sine = Sin(s.wide() * 0.5);
  return (1 - sine * sine * 2).to(s.dtype());
}

Results tangent(Site& s) { return Sin(s.x) / Cos(s.x); }

Results hyperbolic_cosine(Site& s) {
  const Expr root = Exp(Abs(s.x) * 0.5);
  const Expr half = root * 0.5 * root;  // overflows only with cosh itself
  return half + 0.25 / half;
}

Results hyperbolic_sine(Site& s) { return Tanh(s.x) * Op("Cosh", {s.x}); }

Results inverse_hyperbolic_tangent(Site& s) {
  return (formulas::log1p(s.x) - formulas::log1p(-s.x)) * 0.5;
}

Results cast_like(Site& s) {
  const DType like = s.input(1)->dtype();
  require(like != DType::unknown, "the type that it casts to is not known");
  Attrs attrs{{"to", static_cast<std::int64_t>(like)}};
  // These act only on the narrowest floats, which come with the attributes.
  for (const char* name : {"saturate", "round_mode"}) {
    if (const auto value = s.node.attr(name); value && !is_ordinary(like))
      attrs.push_back({name, *value});
  }
  return Op("Cast", {s.x}, attrs);
}

// Integers wrap alike on both sides.
Results square_of_integer(Site& s) {
  require_form(is_integer(s.dtype()) && s.inputs().back() == s.inputs().front(),
               "it is no square of integers");
  return s.x * (s.x + 1) - s.x;
}

// This keeps a runtime from finding a pattern that it fuses wrongly.
Results erf_mirrored(Site& s) { return -Erf(-s.x); }

// A half goes to the even neighbour. The distance to the floor is exact.
Results round_by_floor(Site& s) {
  require_float(s);
  const Expr below = Floor(s.x);
  const Expr rest = s.x - below;
  const Expr is_odd = Floor(below * 0.5) * 2 < below;
  return Where(Or(rest > 0.5, And(Equal(rest, 0.5), is_odd)), below + 1, below);
}

// Only -1, 0 and 1 have powers beyond the width of their type, and those depend on the lowest bit
// and on whether there is any other.
Results pow_of_integers(Site& s) {
  require_form(is_integer(s.dtype()) && is_integer(s.input(1)->dtype()),
               "its inputs are no integers");
  const Expr given = s.input(1).to(DType::int64);
  const auto is_odd = [](Expr n) { return n / 2 * 2 < n; };
  const Expr size = Abs(given);
  Expr rest = Where(size < 64, size, is_odd(size).to(DType::int64) + 62);
  Expr power = s.x;
  Expr result = Where(is_odd(rest), power, 1);
  for (int bit = 1; bit < 6; ++bit) {
    rest = rest / 2;
    power = power * power;
    result = result * Where(is_odd(rest), power, 1);
  }
  return Where(And(given < 0, Abs(s.x) > 1), 0, result);
}

}  // namespace onnx_fix::passes::lowerings
