#pragma once

#include <vector>

#include "lib/graph/graph.h"

// What a model does with an input, which tells the values that it takes.

namespace onnx_fix::verify {

/// The dimensions that a value's elements index, in a Gather, a Scatter or the like. Empty if it is
/// not known to be an index.
std::vector<Dim> dimensions_indexed_by(Value value);

/// Whether an input holds only 0 and 1: it is called a mask, or it is an integer that is read as a
/// truth value or taken from 1.
bool is_mask(Value input);

/// An integer input of the model whose elements reach the node as integers, so that they may be an
/// index, a size or a divisor there. Null if there is none.
Value integer_input_steering(Node node);

}  // namespace onnx_fix::verify
