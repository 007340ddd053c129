#include "lib/graph/names.h"

#include <absl/container/flat_hash_set.h>

#include "lib/graph/detail/data.h"

namespace onnx_fix {

Nodes nodes_with_repeated_names(Graph graph) {
  const Nodes nodes = graph.nodes();
  absl::flat_hash_set<std::string_view> names;
  names.reserve(nodes.size());
  Nodes repeats;
  for (const Node node : nodes) {
    if (!node.name().empty() && !names.insert(node.name()).second) repeats.push_back(node);
  }
  return repeats;
}

namespace edit {

void make_name_unique(Node node) {
  node.data()->proto->set_name(fresh_name(*node.data()->graph->model, node.name()));
}

void set_name(Graph graph, std::string_view name) { graph.data()->proto->set_name(name); }

}  // namespace edit
}  // namespace onnx_fix
