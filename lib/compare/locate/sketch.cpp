#include "lib/compare/locate/sketch.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace onnx_fix::verify {

Sketch::Sketch(const Array& array) : dtype(array.dtype), dims(array.dims), size(array.size()) {
  constexpr std::size_t width = 256;
  sums.resize(std::min(size, width));
  double* const sum = sums.data();
  for (std::size_t i = 0; i < size; ++i) {
    const double element = array.real(i);
    if (element <= highest_fill) continue;
    if (!std::isfinite(element)) {
      non_finite += i + 1;
      continue;
    }
    std::uint64_t hash = (i + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ (hash >> 32U)) * 0xd6e8feb86659fd93U;
    sum[size <= width ? i : hash >> 56U] += ((hash >> 55U) & 1U) != 0 ? element : -element;
  }
  for (const double one : sums) energy += one * one;
}

double Sketch::distance(const Sketch& other, double bound) const {
  if (size != other.size || non_finite != other.non_finite)
    return std::numeric_limits<double>::infinity();
  double total = 0;
  for (std::size_t i = 0; i < sums.size() && total <= bound; ++i) {
    const double gap = sums[i] - other.sums[i];
    total += gap * gap;
  }
  return total;
}

}  // namespace onnx_fix::verify
