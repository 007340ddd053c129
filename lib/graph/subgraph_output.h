#pragma once

#include <cstddef>

#include "lib/graph/graph.h"

namespace onnx_fix::edit {

/// Has a subgraph return one of its own values, in place of one from an enclosing graph.
void set_subgraph_output(Graph subgraph, std::size_t position, Value value);

}  // namespace onnx_fix::edit
