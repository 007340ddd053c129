#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "lib/tensor/dtype.h"

namespace onnx_fix::testing {

enum class Reduce : std::uint8_t { sum, prod, max, min, mean };
using Numbers = std::vector<long double>;

/// What PyTorch gives for one or more values of that type.
inline long double reference(Reduce reduce, const Numbers& values, DType dtype) {
  if (reduce == Reduce::max) return std::ranges::max(values);
  if (reduce == Reduce::min) return std::ranges::min(values);
  if (reduce == Reduce::prod)
    return std::accumulate(values.begin(), values.end(), 1.0L, std::multiplies());
  const auto sum = std::accumulate(values.begin(), values.end(), 0.0L);
  if (reduce == Reduce::sum) return sum;
  const auto mean = sum / static_cast<long double>(values.size());
  return is_integer(dtype) ? std::floor(mean) : mean;
}

}  // namespace onnx_fix::testing
