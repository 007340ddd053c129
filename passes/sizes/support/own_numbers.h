#pragma once

#include <cstddef>

#include "lib/sizes/inference.h"

// Constants that have another origin than a size of the example, whatever their value.

namespace onnx_fix::passes {

/// Whether the value is a number of the traced code: a stored constant that is no weight, or one
/// that is computed from such constants alone.
bool is_literal(Value value, const sizes::Inference& inference);

/// Whether the number in that operand belongs to an operator's definition, as GELU's 0.5 does, or
/// only feeds shapes that are checked where they are used.
bool is_own_number(Use use, double number, const sizes::Inference& inference);

}  // namespace onnx_fix::passes
