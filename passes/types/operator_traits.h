#pragma once

#include <cstdint>

#include "lib/graph/graph.h"

// What an operator does with its elements, which decides the types that it may be computed in.

namespace onnx_fix::passes {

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

/// Whether the last bit of an input can change the result by much.
bool is_discontinuous(Node node);

/// Whether PyTorch counts in int64 when this operator is given bool or a narrow integer.
bool accumulates(Node node);

}  // namespace onnx_fix::passes
