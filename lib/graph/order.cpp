// Keeps producers before consumers, moving as little as it can.

#include <algorithm>

#include "lib/graph/detail/data.h"

namespace onnx_fix {
namespace {

bool is_in_order(const GraphData& graph) {
  bool in_order = true;
  const NodeData* reader = nullptr;
  const std::function<void(ValueData&)> check = [&](const ValueData& value) {
    if (value.graph != &graph || value.producer == nullptr) return;
    in_order = in_order && value.producer->position < reader->position;
  };
  for (const auto* node : graph.nodes) {
    reader = node;
    for_each_read(*node, check);
  }
  return in_order;
}

// The depth-first search keeps its own stack, since a chain may be millions of nodes long.
std::vector<NodeData*> dependency_order(const GraphData& graph) {
  enum class Visit : std::uint8_t { not_yet, open, done };
  std::vector<Visit> visits(graph.nodes.size(), Visit::not_yet);
  std::vector<NodeData*> order;
  std::vector<NodeData*> stack(graph.nodes.rbegin(), graph.nodes.rend());
  while (!stack.empty()) {
    auto* node = stack.back();
    auto& visit = visits[node->position];
    if (visit != Visit::not_yet) {
      if (visit == Visit::open) order.push_back(node);
      visit = Visit::done;
      stack.pop_back();
      continue;
    }
    visit = Visit::open;
    const auto first_pushed = static_cast<std::ptrdiff_t>(stack.size());
    for_each_read(*node, [&](const ValueData& value) {
      auto* producer = value.producer;
      if (value.graph != &graph || producer == nullptr || producer->is_removed) return;
      if (visits[producer->position] == Visit::open) node->in_cycle = true;
      if (visits[producer->position] == Visit::not_yet) stack.push_back(producer);
    });
    std::reverse(stack.begin() + first_pushed, stack.end());
  }
  return order;
}

void number_nodes(GraphData& graph) {
  graph.ops.resize(graph.nodes.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    graph.nodes[i]->position = i;
    graph.ops[i] = graph.nodes[i]->op.data();
  }
}

}  // namespace

void for_each_read(const NodeData& node, const std::function<void(ValueData&)>& visit) {
  for (const auto& input : node.inputs) {
    if (input.value != nullptr) visit(*input.value);
  }
  for (const auto* subgraph : node.subgraphs) {
    for (const auto* inner : subgraph->nodes) for_each_read(*inner, visit);
    for (auto* output : subgraph->outputs) visit(*output);
  }
}

void sort_nodes(GraphData& graph) {
  if (!graph.needs_sorting) return;
  graph.needs_sorting = false;
  std::erase_if(graph.nodes, [](const NodeData* node) { return node->is_removed; });

  // New nodes were appended with their anchor's position; they go just before it.
  const auto earlier = [](const NodeData* a, const NodeData* b) {
    return a->position < b->position;
  };
  const auto appended = std::is_sorted_until(graph.nodes.begin(), graph.nodes.end(), earlier);
  std::stable_sort(appended, graph.nodes.end(), earlier);
  std::vector<NodeData*> merged(graph.nodes.size());
  std::merge(appended, graph.nodes.end(), graph.nodes.begin(), appended, merged.begin(), earlier);
  graph.nodes = std::move(merged);
  number_nodes(graph);

  if (is_in_order(graph)) return;
  if (!graph.model->is_loaded) graph.sorted_in_file = false;
  graph.nodes = dependency_order(graph);
  number_nodes(graph);
}

}  // namespace onnx_fix
