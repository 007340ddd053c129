#pragma once

#include "lib/graph/internal.h"

// A small evaluator: enough to follow shapes and axes through the arithmetic that exporters write.

namespace onnx_fix {

/// The tensor behind an initializer that cannot be fed, or behind a Constant's `value`.
const onnx::TensorProto* stored_tensor(const ValueData& value);
/// What is known of a value's elements. Stored ones are decoded on first use.
const Known* known_elements(ValueData& value);
/// Nothing unless every element is known.
std::optional<Tensor> known_tensor(ValueData& value);
/// The elements of a node's first output, given that output's type.
std::shared_ptr<const Known> evaluate(const NodeData& node, const TypeEntry* result);

}  // namespace onnx_fix
