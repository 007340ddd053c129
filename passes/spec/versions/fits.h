#pragma once

#include "lib/graph/graph.h"

namespace onnx_fix::passes::versions {

/// Whether the node's inputs, their types and its attributes fit the schema, and the schema is not
/// deprecated.
bool fits(Node node, const Schema* schema);

}  // namespace onnx_fix::passes::versions
