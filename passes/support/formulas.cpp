#include "passes/support/formulas.h"

#include <algorithm>
#include <numeric>

namespace onnx_fix::passes::formulas {
namespace {

/// log(1 + x) for a finite x above -1, from the rounded `sum` and its logarithm. The second term
/// gives back what rounding took from the sum.
Expr corrected_log(Expr x, Expr sum, Expr log) { return log + (x - (sum - 1)) / sum; }

}  // namespace

Expr widened(Builder& b, Value value) {
  return {b, is_half(value.dtype()) ? b.cast(value, DType::float32) : value};
}

// tanh(x / 2) = (exp(x) - 1) / (exp(x) + 1), and neither factor cancels.
Expr expm1(Expr x) { return Tanh(x * 0.5) * (Exp(x) + 1); }

Expr log1p(Expr x) {
  const Expr sum = 1 + x;
  const Expr log = Log(sum);
  return Where(Abs(x) < 1, corrected_log(x, sum, log), log);
}

Expr softplus_tail(Expr distance) {
  const Expr x = Exp(-distance);
  const Expr sum = 1 + x;
  return corrected_log(x, sum, Log(sum));
}

// NOLINTNEXTLINE(misc-redundant-expression): it is false even for NaN
Expr ones_like(Expr x) { return Not(x < x).to(x->dtype()); }

Expr diagonal_of(Expr matrices) {
  const auto positions = [&](std::int64_t axis) {
    return Op("Range", {0, matrices.size(axis).squeeze({0}), 1});
  };
  return positions(-1) - positions(-2).unsqueeze({1});
}

Expr along(Builder& b, Tensor vector, std::int64_t axis, std::int64_t rank) {
  vector.dims.assign(static_cast<std::size_t>(rank - axis), 1);
  vector.dims.front() = static_cast<std::int64_t>(vector.size());
  return {b, b.constant(vector)};
}

Ints counting(std::int64_t first, std::int64_t end) {
  Ints numbers(static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Value folded(Builder& b, Value integers) {
  const auto known = integers.constant();
  return known ? b.constant(*known) : integers;
}

std::int64_t padded_from(std::int64_t position, std::int64_t size, std::string_view mode) {
  const auto modulo = [](std::int64_t a, std::int64_t n) { return ((a % n) + n) % n; };
  if (mode == "wrap") return modulo(position, size);
  if (mode != "reflect" || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t period = 2 * (size - 1);
  return std::min(modulo(position, period), modulo(-position, period));
}

}  // namespace onnx_fix::passes::formulas
