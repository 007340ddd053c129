#pragma once

#include <vector>

#include "lib/data/array.h"

namespace onnx_fix::verify {

/// At or below this, an element is taken for the fill of a mask. Converters write -10000 or -65504
/// for the lowest float, to the same effect.
inline constexpr double highest_fill = -9000;

/// A tensor in a few hundred numbers: each element is added to one of them, with a random sign.
/// That keeps the distance between two tensors within about half a decibel, however few of their
/// elements differ.
struct Sketch {
  explicit Sketch(const Array& array);

  /// The squared distance, or any larger number once that exceeds `bound`. Infinite if the two have
  /// other sizes, or NaN in other places.
  [[nodiscard]] double distance(const Sketch& other, double bound) const;

  DType dtype;
  Ints dims;
  std::size_t size;
  std::vector<double> sums;
  double energy = 0;
  std::size_t non_finite = 0;
};

}  // namespace onnx_fix::verify
