#pragma once

#include "lib/builder/builder.h"
#include "lib/legalize/bindings.h"

// What a file shows about the type that a value was meant to have.

namespace onnx_fix::passes {

/// The value's annotation. Without one, what the nodes that read it require or are annotated
/// with. Unknown if the file does not say. An integer operand of a consumer says nothing about a
/// value that `has_fractions`, since that operand would be promoted in its turn.
DType meant_type(Value value, bool has_fractions = false);

/// The type to which every consumer of the value casts it, or unknown.
DType cast_to_by_all(Value value);

/// A Cast, or for a short constant the converted constant, which shape inference can read.
Value convert(Builder& builder, Value value, DType to);

/// The type that PyTorch computes a pair in; unknown unless both are real numbers or bool.
DType promote(DType a, DType b);

}  // namespace onnx_fix::passes
