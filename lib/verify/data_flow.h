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

/// The outputs that a random operator reaches, which no two runs need agree on.
std::set<std::string> random_outputs(const Model& model);

}  // namespace onnx_fix::verify
