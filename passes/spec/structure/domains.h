#pragma once

#include <string_view>

#include "lib/graph/graph.h"

namespace onnx_fix::passes::structure {

/// The nodes of a graph and of its subgraphs, at any depth.
Nodes nested_nodes(Graph graph);
/// Those of them that are in one domain.
Nodes nodes_of_domain(Graph graph, std::string_view domain);
/// A domain as messages name it.
inline std::string_view domain_name(std::string_view domain) {
  return domain.empty() ? "ai.onnx" : domain;
}

}  // namespace onnx_fix::passes::structure
