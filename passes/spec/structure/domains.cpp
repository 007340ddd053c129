#include "passes/spec/structure/domains.h"

#include <cstddef>
#include <vector>

namespace onnx_fix::passes::structure {

Nodes nested_nodes(Graph graph) {
  Nodes nodes = graph.nodes();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const Graph subgraph : nodes[i].subgraphs()) {
      const Nodes inner = subgraph.nodes();
      nodes.insert(nodes.end(), inner.begin(), inner.end());
    }
  }
  return nodes;
}

Nodes nodes_of_domain(Graph graph, std::string_view domain) {
  Nodes nodes = nested_nodes(graph);
  std::erase_if(nodes, [&](Node node) { return node.domain() != domain; });
  return nodes;
}

}  // namespace onnx_fix::passes::structure
