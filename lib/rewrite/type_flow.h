#pragma once

#include <vector>

#include "lib/graph/graph.h"

// Which element types an operator's definition ties to that of one input.

namespace onnx_fix {

/// The node's other inputs that must have the same element type.
std::vector<Use> tied_inputs(Use use);

/// The node's outputs that take their element type from this input.
Values tied_outputs(Use use);

}  // namespace onnx_fix
