#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/graph/graph.h"

// What verification needs to know about the inside of a model.

namespace onnx_fix::verify {

/// The dimensions that a value's elements index, in a Gather, a Scatter or the like. Empty if it is
/// not known to be an index.
std::vector<Dim> dimensions_indexed_by(Value value);

/// An integer input of the model whose elements reach the node as integers, so that they may be an
/// index, a size or a divisor there. Null if there is none.
Value integer_input_steering(Node node);

/// The values of the main graph that a random operator reaches, which no two runs need agree on.
std::set<std::string> random_values(const Model& model);

/// The values of the main graph that a repair which changes results has reached.
std::set<std::string> corrected_values(const Model& model);

}  // namespace onnx_fix::verify
