#include "lib/graph/built_nodes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"

namespace onnx_fix {
namespace {

using NodeSet = absl::flat_hash_set<const NodeData*>;

NodeSet set_of(const Nodes& nodes) {
  NodeSet set;
  for (const Node node : nodes) set.insert(node.data());
  return set;
}

void unlist_name(const ValueData& value) {
  const auto found = value.graph->values.find(value.name);
  if (found != value.graph->values.end() && found->second == &value)
    value.graph->values.erase(found);
}

void unlist_names(const Nodes& built, const Values& initializers) {
  for (const Value value : initializers) unlist_name(*value.data());
  for (const Node node : built) {
    for (const auto* output : node.data()->outputs) unlist_name(*output);
    for (const auto* subgraph : node.data()->subgraphs) {
      for (const auto* input : subgraph->inputs) unlist_name(*input);
    }
  }
}

void rename_value(ValueData& value, std::string name) {
  value.name = std::move(name);
  value.graph->values.emplace(value.name, &value);
  if (value.declared != nullptr) value.declared->set_name(value.name);
}

void renumber_node(ModelData& model, NodeData& node) {
  for (auto* subgraph : node.subgraphs) {
    subgraph->proto->set_name(fresh_name(model, subgraph->proto->name()));
    for (auto* input : subgraph->inputs) rename_value(*input, fresh_name(model, input->name));
  }
  node.proto->set_name(fresh_name(model, node.proto->name()));
  for (int i = 0; auto* output : node.outputs) {
    rename_value(*output, i == 0 ? node.proto->name() : fresh_name(model, output->name));
    node.proto->set_output(i++, output->name);
  }
}

void relink_inputs(const Nodes& nodes) {
  std::vector<Values> inputs;
  for (const Node node : nodes) {
    inputs.push_back(node.inputs());
    for (std::size_t i = 0; i < node.input_count(); ++i) link_input(*node.data(), i, nullptr);
  }
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    for (std::size_t i = 0; i < inputs[k].size(); ++i) {
      link_input(*nodes[k].data(), i, inputs[k][i].data());
      nodes[k].data()->proto->set_input(static_cast<int>(i), inputs[k][i].name());
    }
  }
}

void append_in_order(const Nodes& live, const NodeSet& own) {
  std::unordered_map<GraphData*, std::size_t> counts;
  for (const Node node : live) ++counts[node.data()->graph];
  const auto is_live = [&](const NodeData* node) {
    return !node->is_removed && own.contains(node);
  };
  for (auto [graph, count] : counts) {
    // They are near the end, unless the graph was sorted while they were being built.
    auto first = graph->nodes.end();
    while (count > 0) count -= is_live(*--first) ? 1 : 0;
    graph->nodes.erase(std::remove_if(first, graph->nodes.end(), is_live), graph->nodes.end());
    graph->needs_sorting = graph->needs_sync = true;
  }
  for (const Node handle : live) {
    NodeData& node = *handle.data();
    while (own.contains(node.place)) node.place = node.place->place;
    node.position = node.place != nullptr ? node.place->position : node.graph->nodes.size();
    node.graph->nodes.push_back(&node);
  }
}

void recycle(ValueData& value) {
  GraphData* graph = value.graph;
  renew(value).graph = graph;
  value.is_removed = true;
  value.graph->model->spare_values.push_back(&value);
}

/// An analysis may still know a node that was there when its graph was last listed, and subgraphs
/// and functions point back at theirs. Those keep their memory. Returns how many did not.
std::size_t recycle_last_nodes(GraphData& graph, const NodeSet& gone) {
  std::size_t count = 0;
  for (; graph.nodes.size() > graph.ops.size(); ++count) {
    NodeData& node = *graph.nodes.back();
    if (!gone.contains(&node) || !node.subgraphs.empty() || node.callee != nullptr) break;
    graph.nodes.pop_back();
    (graph.function != nullptr ? graph.function->mutable_node() : graph.proto->mutable_node())
        ->RemoveLast();
    for (auto* output : node.outputs) recycle(*output);
    renew(node).graph = &graph;
    node.is_removed = node.is_retired = true;
    graph.model->spare_nodes.push_back(&node);
  }
  return count;
}

}  // namespace

namespace edit {

std::uint64_t next_name(const Model& model) { return model.data().next_name; }

void arrange(Model& model, const Nodes& built, const Values& initializers,
             std::uint64_t first_name) {
  ModelData& data = model.data();
  unlist_names(built, initializers);
  data.next_name = first_name;
  for (const Value value : initializers) {
    rename_value(*value.data(), fresh_name(data, value.name()));
    // Only a stored model's initializers are read-only.
    const_cast<onnx::TensorProto*>(value.data()->initializer)->set_name(value.name());
  }
  Nodes live = built;
  std::erase_if(live, is_removed);
  for (const Node node : live) renumber_node(data, *node.data());
  relink_inputs(live);
  append_in_order(live, set_of(built));
}

void abandon(const Nodes& built, const Values& initializers) {
  if (built.empty() && initializers.empty()) return;
  Journal& journal =
      (built.empty() ? initializers.front().graph() : built.front().graph()).data()->model->journal;
  for (const Node node : built) remove_node(node);
  for (const Value value : initializers) remove_initializer(value);
  unlist_names(built, initializers);
  // Values that were unused before the rule ran must not be removed as orphans.
  journal.released.clear();
  journal.touched.clear();
  while (!journal.retyped.empty() && journal.retyped.back()->is_removed) journal.retyped.pop_back();

  const NodeSet gone = set_of(built);
  std::size_t recycled = 0;
  for (const Node node : built) recycled += recycle_last_nodes(*node.data()->graph, gone);
  if (built.empty() || recycled < built.size()) return;
  for (const Value value : initializers | std::views::reverse) {
    GraphData& graph = *value.data()->graph;
    graph.initializers.pop_back();
    graph.proto->mutable_initializer()->RemoveLast();
    recycle(*value.data());
  }
}

}  // namespace edit
}  // namespace onnx_fix
