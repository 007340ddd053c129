#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::edit {

/// Gives each of two built nodes the other's name. Their outputs keep theirs.
void exchange_names(Node a, Node b);

}  // namespace onnx_fix::edit
