#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::versions {

/// Whether the node's inputs, their types and its attributes are those of a definition in force.
bool fits(Node node, const Schema* schema);

}  // namespace onnx_fix::passes::versions
