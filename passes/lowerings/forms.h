#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::lowerings {

/// Whether an Attention's mask has one row, which is to serve several queries.
bool mask_has_one_row(Node attention);

}  // namespace onnx_fix::passes::lowerings
