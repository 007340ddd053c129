#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix {

/// The nodes that have the name of an earlier one in the graph.
Nodes nodes_with_repeated_names(Graph graph);
/// Whether both are nodes of one graph, and `a` is the earlier. A new node has its anchor's place.
bool comes_before(Node a, Node b);

namespace edit {

/// Gives the node a name that derives from its own, and is unique in the model.
void make_name_unique(Node node);
/// The same for a node's output. It must not be an output of the main graph or of a function.
void make_name_unique(Value value);
/// The graph must not be a function.
void set_name(Graph graph, std::string_view name);

}  // namespace edit
}  // namespace onnx_fix
