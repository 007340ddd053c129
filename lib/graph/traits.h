#pragma once

#include <cstdint>

#include "lib/graph/graph.h"

// What operators do with their elements.

namespace onnx_fix {

/// What an operator does with its elements, which decides the types that it may be computed in.
enum class Arithmetic : std::uint8_t {
  /// Copies elements without looking at them.
  moves,
  /// Compares elements, and returns some of them, their positions or a truth value.
  selects,
  /// Adds and multiplies, so integers wrap in the same way at every width.
  wraps,
  /// Another operation that gives integers for integers.
  integral,
  /// The width of an integer is part of the meaning, as in quantisation.
  width_bound,
  /// Gives fractions, whatever it is given.
  real,
};

Arithmetic arithmetic_of(Node node);

/// Whether the results need no rounding in the type of the inputs.
inline bool is_exact(Arithmetic kind) {
  return kind == Arithmetic::moves || kind == Arithmetic::selects;
}

enum class Trait : std::uint8_t {
  /// Every element of the result is an element of the first input.
  rearranges,
  /// The result is the first input in another shape, with its elements in the same order.
  reshapes,
  /// The last bit of an input can change the result by much.
  discontinuous,
  /// PyTorch counts in int64 when the operator is given bool or a narrow integer.
  accumulates,
  /// The Reduce operators, which take `axes` and `keepdims`.
  reduces,
};

/// The operators of ONNX's own domain that have the trait.
const std::vector<std::string_view>& operators_with(Trait trait);
bool has_trait(std::string_view op, Trait trait);
inline bool has_trait(Node node, Trait trait) {
  return node.domain().empty() && has_trait(node.op(), trait);
}

}  // namespace onnx_fix
