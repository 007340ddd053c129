#pragma once

#include "lib/graph/detail/data.h"

// The elements of stored constants, and of the values that inference has evaluated.

namespace onnx_fix {

/// The tensor behind an initializer that cannot be fed, or behind a Constant's `value`.
const onnx::TensorProto* stored_tensor(const ValueData& value);
/// What is known of a value's elements. Stored ones are decoded on first use.
const Known* known_elements(ValueData& value);
/// Nothing unless every element is known.
std::optional<Tensor> to_tensor(Value value, const Known* known);
Known to_known(Tensor tensor);
std::size_t size_of(const Known& known);

}  // namespace onnx_fix
