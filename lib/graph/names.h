#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix::edit {

/// Gives the node a name that derives from its own, and is unique in the model.
void make_name_unique(Node node);
/// Not for a function.
void set_name(Graph graph, std::string_view name);

}  // namespace onnx_fix::edit
