#include "passes/support/formulas.h"

#include <algorithm>
#include <numeric>

namespace onnx_fix::passes::formulas {
namespace {

/// log(1 + x) for a finite x above -1. The second term gives back what rounding took from the sum.
Value log1p_of_moderate(Builder& b, Value x, Value& plain) {
  const Value one = b.scalar(1, x.dtype());
  const Value sum = b.add(one, x);
  plain = b.op("Log", {sum});
  return b.add(plain, b.div(b.sub(x, b.sub(sum, one)), sum));
}

}  // namespace

Value widened(Builder& b, Value value) {
  return is_half(value.dtype()) ? b.cast(value, DType::float32) : value;
}

// tanh(x / 2) = (exp(x) - 1) / (exp(x) + 1), and neither factor cancels.
Value expm1(Builder& b, Value x) {
  const Value tanh = b.op("Tanh", {b.mul(x, b.scalar(0.5, x.dtype()))});
  return b.mul(tanh, b.add(b.op("Exp", {x}), b.scalar(1, x.dtype())));
}

Value log1p(Builder& b, Value x) {
  Value plain;
  const Value corrected = log1p_of_moderate(b, x, plain);
  return b.where(b.less(b.op("Abs", {x}), b.scalar(1, x.dtype())), corrected, plain);
}

Value softplus_tail(Builder& b, Value distance) {
  Value plain;
  return log1p_of_moderate(b, b.op("Exp", {b.op("Neg", {distance})}), plain);
}

Value ones_like(Builder& b, Value x) { return b.cast(b.op("Not", {b.less(x, x)}), x.dtype()); }

Value diagonal_of(Builder& b, Value matrices) {
  const auto positions = [&](std::int64_t axis) {
    const Value size = b.squeeze(b.dim(matrices, axis), {0});
    return b.op("Range", {b.integer(0), size, b.integer(1)});
  };
  const Value rows = b.unsqueeze(positions(-2), {1});
  return b.sub(positions(-1), rows);
}

Value along(Builder& b, Tensor vector, std::int64_t axis, std::int64_t rank) {
  vector.dims.assign(static_cast<std::size_t>(rank - axis), 1);
  vector.dims.front() = static_cast<std::int64_t>(vector.size());
  return b.constant(vector);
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
