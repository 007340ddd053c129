#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/tensor/dtype.h"

namespace onnx_fix {

/// A size, a symbol, or neither.
struct Dim {
  std::optional<std::int64_t> size;
  std::string symbol;
  bool operator==(const Dim&) const = default;
};
using Shape = std::vector<Dim>;

/// Whether two dimensions are known to be equal, by size or by symbol.
bool same_dim(const Dim& a, const Dim& b);

struct Type {
  enum class Kind : std::uint8_t { unknown, tensor, other };  // other: sequence, map, optional …
  Kind kind = Kind::unknown;
  DType dtype = DType::unknown;
  std::optional<Shape> shape;  // empty when the rank is not known
  bool operator==(const Type&) const = default;
};

/// Whether no value can have both types. Parts that either type leaves unknown are not compared.
bool contradicts(const Type& a, const Type& b);
/// "float32[N, 3]".
std::string format_as(const Type& type);

}  // namespace onnx_fix
