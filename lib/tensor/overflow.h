#pragma once

#include <cstdint>
#include <limits>

// Each gives the result and returns false, or returns true if the result does not fit.

namespace onnx_fix {

constexpr bool add_overflows(std::int64_t a, std::int64_t b, std::int64_t& sum) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (b > 0 ? a > Limits::max() - b : a < Limits::min() - b) return true;
  sum = a + b;
  return false;
}

constexpr bool subtract_overflows(std::int64_t a, std::int64_t b, std::int64_t& difference) {
  using Limits = std::numeric_limits<std::int64_t>;
  if (b < 0 ? a > Limits::max() + b : a < Limits::min() + b) return true;
  difference = a - b;
  return false;
}

constexpr bool multiply_overflows(std::int64_t a, std::int64_t b, std::int64_t& product) {
  if (a == -1) return subtract_overflows(0, b, product);
  const auto wrapped =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  if (a != 0 && wrapped / a != b) return true;
  product = wrapped;
  return false;
}

}  // namespace onnx_fix
