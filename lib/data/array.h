#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "lib/tensor/tensor.h"

namespace onnx_fix::verify {

/// A tensor as a runtime holds it.
struct Array {
  DType dtype = DType::unknown;
  Ints dims;
  std::string bytes;  // as in raw_data
  std::vector<std::string> strings;

  [[nodiscard]] std::size_t size() const;
  /// Whether real() and push_back() know the type: bool, or a number of 8 bits or more that is
  /// neither complex nor a float8.
  [[nodiscard]] bool is_numeric() const;
  [[nodiscard]] double real(std::size_t i) const;
  /// Exact for integers, too.
  [[nodiscard]] std::string text(std::size_t i) const;
  /// Drops the digits that the type cannot hold. For values in its range.
  void push_back(double value);
  /// "float32[2, 3]".
  [[nodiscard]] std::string type_text() const;
};

/// The bytes that such a tensor takes. Nothing if a size is negative or the count overflows.
std::optional<std::size_t> byte_size(DType dtype, const Ints& dims);

/// What goes into or comes out of a model under one name: one array for a tensor, any number for a
/// sequence, keys and values for a map, and none for an empty optional.
struct Datum {
  std::string name;
  bool is_sequence = false;
  std::vector<Array> arrays;
};

/// The inputs of one run, and the values that are known for it.
struct DataSet {
  std::string label;
  std::vector<Datum> inputs;
  std::vector<Datum> expected;
  /// How much further than the tolerance an expected value may be off: one number for all its
  /// elements, or one for each.
  std::vector<Datum> allowances;
};

/// Whether it has elements, and all are NaN.
bool is_all_nan(const Datum& datum);
/// Rounds or widens each array of floats to that type of float, and leaves anything else alone.
void convert_floats(Datum& datum, DType to);

const Datum* find_datum(const std::vector<Datum>& data, const std::string& name);

inline auto members_of(Array& a) { return std::tie(a.dtype, a.dims, a.bytes, a.strings); }
inline auto members_of(Datum& d) { return std::tie(d.name, d.is_sequence, d.arrays); }

}  // namespace onnx_fix::verify
