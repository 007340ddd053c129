#pragma once

#include <cstdint>
#include <string_view>

#include "lib/builder/expr.h"

// Formulas that lowerings and rules share. Each keeps its digits over the whole range of its input.

namespace onnx_fix::passes::formulas {

/// float16 and bfloat16 as float32, and anything else as it is.
Expr widened(Builder& b, Value value);

/// exp(x) - 1.
Expr expm1(Expr x);
/// log(1 + x).
Expr log1p(Expr x);
/// log(1 + exp(-distance)), for a distance that is not negative.
Expr softplus_tail(Expr distance);

/// Ones in the shape and type of `x`, with no need for a Shape.
Expr ones_like(Expr x);
/// The column less the row, for each element of a matrix in the last two axes.
Expr diagonal_of(Expr matrices);
/// A vector, shaped to broadcast along one axis of a tensor of that rank.
Expr along(Builder& b, Tensor vector, std::int64_t axis, std::int64_t rank);

/// Integers that are known already, as one constant. Any other value as it is.
Value folded(Builder& b, Value integers);

/// The position along an axis from which Pad, in a mode other than "constant", takes the element at
/// `position`.
std::int64_t padded_from(std::int64_t position, std::int64_t size, std::string_view mode);
/// first, first + 1 and so on, up to but without `end`.
Ints counting(std::int64_t first, std::int64_t end);

}  // namespace onnx_fix::passes::formulas
