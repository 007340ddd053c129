#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "tests/support/array.h"

namespace onnx_fix::testing {

using Extents = std::vector<std::int64_t>;

/// Draws that are the same on every platform, which the standard distributions are not.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high);
  bool coin() { return between(0, 1) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[between(1, std::ssize(choices)) - 1];
  }
  /// Whole numbers, so that every type holds them exactly.
  Array array(DType dtype, const Extents& shape, std::int64_t low, std::int64_t high);

 private:
  std::mt19937 engine_;
};

/// The coordinates of the element at a row-major position, and the reverse.
Extents coordinates(std::size_t position, const Extents& shape);
std::size_t position(const Extents& coordinates, const Extents& shape);

/// A declaration such as `float[2,3] x`, or with `dynamic`, `float[x0,x1] x`.
std::string declare(const std::string& name, const Array& array, bool dynamic = false);

/// Repairs the graph, and checks that ONNX Runtime then gives `y` and that a second run is idle.
void check_repair(std::int64_t opset, const std::string& graph, const Arrays& feeds,
                  const Array& y);

}  // namespace onnx_fix::testing
