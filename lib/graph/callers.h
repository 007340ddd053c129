#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix {

/// The nodes that call a function. None for any other graph. It searches the whole model.
Nodes calls_of(Graph function);

}  // namespace onnx_fix
