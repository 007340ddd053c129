#pragma once

#include <limits>
#include <string>
#include <unordered_map>

namespace onnx_fix {

/// The magnitudes that a value's elements take, over all test data. NaN does not count, and neither
/// does an infinity, which no wider type would remove.
struct ValueRange {
  double largest = 0;
  /// Infinite if every element is zero.
  double smallest_nonzero = std::numeric_limits<double>::infinity();
};

/// By the value's name.
using ValueRanges = std::unordered_map<std::string, ValueRange>;

}  // namespace onnx_fix
