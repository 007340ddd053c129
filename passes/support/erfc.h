#pragma once

#include "lib/builder/expr.h"

namespace onnx_fix::passes::formulas {

/// erfc(x) of a float32 or float64, times exp(x^2) if `scaled`. It keeps its digits in the tail,
/// where 1 - erf(x) cancels.
Expr erfc(Expr x, bool scaled);

}  // namespace onnx_fix::passes::formulas
