#pragma once

#include <optional>

#include "lib/graph/graph.h"

namespace onnx_fix::passes {

/// Whether one of the value's sizes is known to be 0.
bool is_empty(Value value);
/// Whether the value is empty, or holds what a mask selected and so is empty for some data.
/// A size that the caller chooses, such as the batch, does not count.
bool may_be_empty(Value value);
/// The shape that the file claims, if it gives every size.
std::optional<Ints> declared_shape(Value value);
/// That shape, if it holds a 0.
std::optional<Ints> declared_empty_shape(Value value);

}  // namespace onnx_fix::passes
