#pragma once

#include "lib/legalize/site.h"

// Reshapes that also hold where a size is 0. A Reshape reads a 0 as "keep this size" unless it has
// `allowzero`, and cannot work out a -1 beside one.

namespace onnx_fix::passes::formulas {

/// `shape` is an int64 vector of sizes, with no -1.
Expr reshaped(Expr value, Value shape);

/// Keeps the first axes of a value, and gives the rest these sizes, which are vectors of one
/// element. It needs no Shape where at most one size is open.
Expr reshaped(Site& s, Expr value, std::int64_t kept, const Values& sizes);

/// The product of the sizes of some axes, as a vector of one element.
Expr size_of_axes(Expr value, const Ints& axes);

}  // namespace onnx_fix::passes::formulas
