#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes {

/// Whether the value is a parameter or a buffer of the PyTorch module, and so was not computed from
/// the example.
bool is_module_state(Value value);

}  // namespace onnx_fix::passes
