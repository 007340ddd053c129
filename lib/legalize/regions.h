#pragma once

#include <functional>
#include <vector>

#include "lib/builder/builder.h"
#include "lib/legalize/substitute.h"

namespace onnx_fix {

/// A node, built again in other types.
struct Retyped {
  Node node;
  Node copy;
  /// One for each output, in the type that it had: the copy's own, or a Cast of it.
  Values results;
};

/// Builds the nodes of possible substitutions again, in the types that those give.
///
/// Nodes that feed each other become one region, with Casts only at its border. A region also
/// takes in those of `nodes_of` a graph that merely move data between its members. Every value
/// keeps its type for readers outside, and stored weights are cast where they are read.
std::vector<Retyped> build_regions(Builder& builder, const std::vector<Substitution>& substitutions,
                                   const Accepts& accepts,
                                   const std::function<Nodes(Graph)>& nodes_of = &Graph::nodes);

}  // namespace onnx_fix
