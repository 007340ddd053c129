#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "lib/tensor/dtype.h"

namespace onnx_fix {

using Ints = std::vector<std::int64_t>;

/// A small constant, decoded. The dtype decides which of the three vectors holds the elements.
struct Tensor {
  DType dtype = DType::unknown;
  Ints dims;
  Ints ints;  // integers and bool; uint64 keeps its bit pattern
  std::vector<double> reals;
  std::vector<std::string> strings;

  /// Elements are converted to `dtype`, and rounded to it.
  static Tensor of_ints(DType dtype, Ints dims, Ints elements);
  static Tensor of_reals(DType dtype, Ints dims, std::vector<double> elements);

  [[nodiscard]] std::size_t size() const { return ints.size() + reals.size() + strings.size(); }
  /// Element `i` of any numeric type.
  [[nodiscard]] double real(std::size_t i) const;
  [[nodiscard]] Tensor cast(DType to) const;
  bool operator==(const Tensor&) const = default;
};

/// "int64[2] {0, 1}", cut short after a few elements.
std::string format_as(const Tensor& tensor);

}  // namespace onnx_fix
