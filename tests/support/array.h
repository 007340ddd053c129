#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/tensor/dtype.h"

namespace onnx_fix::testing {

/// A tensor of real numbers, integers or booleans. It shares no code with the product, whose
/// results it judges.
struct Array {
  DType dtype = DType::float32;
  std::vector<std::int64_t> shape;
  /// Laid out as in `raw_data`.
  std::string bytes;

  /// Rounds each value to `dtype`.
  static Array of(DType dtype, std::vector<std::int64_t> shape, const std::vector<double>& values);

  [[nodiscard]] std::size_t size() const;
  /// Wide enough to hold every int64 exactly.
  [[nodiscard]] long double at(std::size_t index) const;
  void append(long double value);
};

using Arrays = std::map<std::string, Array>;

bool array_can_hold(DType dtype);
/// As ONNX's text spells it: "float", "double".
std::string_view onnx_type_name(DType dtype);

/// `float[2, 2] {1, 2, nan, -inf}`; docs/contributing/testing.md has the other forms.
Array parse_array(std::string_view text, std::uint32_t seed = 1);
/// In that syntax, cut short after `most` values.
std::string to_text(const Array& array, std::size_t most = 24);

/// Empty if the two agree, else what differs. The default tolerance suits the type.
std::string mismatch(const Array& got, const Array& want, std::optional<double> tolerance = {});
std::string mismatch(const Arrays& got, const Arrays& want, std::optional<double> tolerance = {});

}  // namespace onnx_fix::testing
