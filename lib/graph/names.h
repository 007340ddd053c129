#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// The nodes that have the name of an earlier one in the graph.
Nodes nodes_with_repeated_names(Graph graph);

namespace edit {

/// Gives the node a name that derives from its own, and is unique in the model.
void make_name_unique(Node node);
/// The graph must not be a function.
void set_name(Graph graph, std::string_view name);

}  // namespace edit
}  // namespace onnx_fix
