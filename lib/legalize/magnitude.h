#pragma once

#include "lib/legalize/bindings.h"

namespace onnx_fix {

/// Whether the node's integer inputs are positions of elements, and not just a few sizes or axes.
bool takes_positions(Node node);

/// Whether the graph shows that a node gives the same results with these int64 inputs in int32. A
/// target without int64 holds no tensor of billions of elements, so sizes and positions are small.
bool fits_in_int32(Node node, const Binding& binding);

}  // namespace onnx_fix
