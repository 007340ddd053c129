#pragma once

#include <optional>

#include "lib/builder/builder.h"

namespace onnx_fix::passes {

/// Whether one of the value's sizes is known to be 0.
bool is_empty(Value value);
/// Whether the value is empty, or holds what a mask selected and so is empty for some data.
/// A size that the caller chooses, such as the batch, does not count.
bool may_be_empty(Value value);
/// Whether such an input can leave a Reduce operator with no elements to reduce.
bool may_reduce_nothing(Node reduce);
/// The reduction again, but with `of_nothing` as its result where there are no elements.
Value reduce_or_else(Builder& b, Node reduce, double of_nothing);
/// The shape that the file claims, if it gives every size.
std::optional<Ints> declared_shape(Value value);
/// That shape, if it holds a 0.
std::optional<Ints> declared_empty_shape(Value value);

}  // namespace onnx_fix::passes
