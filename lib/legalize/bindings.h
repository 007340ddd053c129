#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// The inputs of a node that one type parameter ties together.
struct Binding {
  const Schema::Formal* formal = nullptr;
  /// Only tensors of a known type. Empty where an attribute sets the type, as in RandomNormal.
  std::vector<std::size_t> positions;
  /// The type of the first of them, or the attribute's.
  DType dtype = DType::unknown;
  /// Whether they all have that type.
  bool agrees = true;

  [[nodiscard]] std::string_view parameter() const { return formal->type_parameter; }
};

/// Empty for a node without a schema.
std::vector<Binding> bindings_of(Node node);

/// The type that a `dtype`, `to` or `value` attribute gives the node's output, or unknown.
DType type_from_attribute(Node node);
/// The attribute that makes it `dtype` instead.
Attr attribute_for_type(Node node, DType dtype);

/// Whether that output has the type of that parameter.
bool output_is_bound(Node node, std::size_t position, std::string_view parameter);

/// Whether the input is a position, a size or a condition, and no operand of arithmetic.
bool is_index_or_condition(const Schema::Formal& formal);

/// Whether a Cast loses nothing: by the value's type or, for a constant, by its elements.
bool converts_exactly(Value value, DType to);

}  // namespace onnx_fix
