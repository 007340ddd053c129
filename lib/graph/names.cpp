#include "lib/graph/names.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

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

bool comes_before(Node a, Node b) {
  return a && b && a.graph() == b.graph() && a.data()->position < b.data()->position;
}

namespace edit {

void make_name_unique(Node node) {
  node.data()->proto->set_name(fresh_name(*node.data()->graph->model, node.name()));
}

void make_name_unique(Value value) {
  auto& data = *value.data();
  auto& graph = *data.graph;
  if (value.graph().find(value.name()) == value) graph.values.erase(data.name);
  data.name = fresh_name(*graph.model, data.name);
  graph.values.emplace(data.name, &data);

  auto& node = *data.producer;
  const auto slot = std::ranges::find(node.outputs, &data) - node.outputs.begin();
  node.proto->set_output(static_cast<int>(slot), data.name);
  node.redefines_a_name = std::ranges::any_of(node.outputs, [&](const ValueData* output) {
    return output != nullptr && find_value(&graph, output->name) != output;
  });
  for (const Use& use : data.uses)
    use.node.data()->proto->set_input(static_cast<int>(use.position), data.name);
  for (auto* subgraph : data.output_of) {
    for (int k = 0; k < subgraph->proto->output_size(); ++k) {
      if (subgraph->outputs[k] == &data) subgraph->proto->mutable_output(k)->set_name(data.name);
    }
  }
  if (data.declared != nullptr) data.declared->set_name(data.name);
}

void set_name(Graph graph, std::string_view name) { graph.data()->proto->set_name(name); }

}  // namespace edit
}  // namespace onnx_fix
