#include <algorithm>

#include "lib/graph/detail/constants.h"
#include "lib/graph/detail/data.h"
#include "lib/graph/detail/devices.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

// This moves pointers and never messages, so that the index's pointers stay valid.
template <class Message, class Predicate>
void erase_messages(google::protobuf::RepeatedPtrField<Message>& field, Predicate is_gone) {
  const auto end =
      std::stable_partition(field.pointer_begin(), field.pointer_end(),
                            [&](const Message* message) { return !is_gone(*message); });
  const auto kept = static_cast<int>(end - field.pointer_begin());
  field.DeleteSubrange(kept, field.size() - kept);
}

bool is_dropped(const GraphData& graph, const onnx::ValueInfoProto& info) {
  const auto* value = find_value(&graph, info.name());
  return value != nullptr && value->annotation_dropped;
}

// A subgraph may annotate a value of the graphs around it.
bool lags_behind(const GraphData& graph) {
  return graph.needs_sync || (graph.owner != nullptr &&
                              std::ranges::any_of(graph.proto->value_info(), [&](const auto& info) {
                                return is_dropped(graph, info);
                              }));
}

template <class Proto>
void sync_nodes(GraphData& graph, Proto& proto, const std::vector<onnx::NodeProto*>& removed) {
  auto& field = *proto.mutable_node();
  auto slot = field.pointer_begin();
  for (const auto* node : graph.nodes) *slot++ = node->proto;
  std::ranges::copy(removed, slot);
  field.DeleteSubrange(static_cast<int>(graph.nodes.size()), static_cast<int>(removed.size()));

  erase_messages(*proto.mutable_value_info(), [&](const onnx::ValueInfoProto& info) {
    // ONNX would give the type of an entry without a name to each input that a new node omits.
    return info.name().empty() || is_dropped(graph, info);
  });
}

void sync_graph(GraphData& graph, const std::vector<onnx::NodeProto*>& removed) {
  graph.needs_sync = false;
  sort_nodes(graph);
  if (graph.function != nullptr) {
    sync_nodes(graph, *graph.function, removed);
    return;
  }
  sync_nodes(graph, *graph.proto, removed);
  std::unordered_set<const onnx::TensorProto*> gone;
  for (auto* value : graph.initializers) {
    if (value->is_removed) gone.insert(std::exchange(value->initializer, nullptr));
  }
  if (gone.empty()) return;
  erase_messages(*graph.proto->mutable_initializer(),
                 [&](const onnx::TensorProto& tensor) { return gone.contains(&tensor); });
}

// Findings may still ask a removed node for its name and source line.
void retire(NodeData& node) {
  auto& retired = node.graph->model->retired;
  if (node.is_origin) {
    auto& kept = retired.emplace_back();
    kept.set_name(node.proto->name());
    kept.set_domain(node.proto->domain());
    *kept.mutable_metadata_props() = node.proto->metadata_props();
  }
  node.proto = node.is_origin ? &retired.back() : &retired.front();
  node.is_retired = true;
}

void rewrite_declaration(onnx::ValueInfoProto& info, const Type& type) {
  auto& tensor = *info.mutable_type()->mutable_tensor_type();
  if (type.dtype != DType::unknown) tensor.set_elem_type(static_cast<int>(type.dtype));
  if (type.shape) write_shape(*type.shape, *tensor.mutable_shape());
}

}  // namespace

namespace edit {

void drop_annotation(Value value) {
  if (!value) return;
  auto& data = *value.data();
  data.annotation_dropped = true;
  data.graph->needs_sync = true;
  const bool is_interface =
      data.is_input || std::ranges::find(data.output_of, data.graph) != data.output_of.end();
  // A function declares even its inputs and outputs only in value_info.
  if (!is_interface || data.graph->function != nullptr) data.declared = nullptr;
}

void set_declared_type(Value value, const Type& type) {
  auto& data = *value.data();
  if (data.is_input && data.graph->proto != nullptr) rewrite_declaration(*data.declared, type);
  for (auto* graph : data.output_of) {
    if (graph->proto == nullptr) continue;
    // Most values are declared once, and then no search among the outputs is needed.
    if (data.output_of.size() == 1 && graph == data.graph && !data.is_input) {
      rewrite_declaration(*data.declared, type);
      break;
    }
    for (auto& output : *graph->proto->mutable_output()) {
      if (output.name() == data.name) rewrite_declaration(output, type);
    }
  }

  drop_annotation(value);
}

void set_subgraph_output(Graph subgraph, std::size_t position, Value value) {
  auto& graph = *subgraph.data();
  auto& readers = graph.outputs.at(position)->output_of;
  readers.erase(std::ranges::find(readers, &graph));
  auto& data = *value.data();
  data.declared = graph.proto->mutable_output(static_cast<int>(position));
  data.declared->set_name(data.name);
  data.output_of.push_back(&graph);
  graph.outputs[position] = &data;
}

Value add_initializer(Value constant) {
  auto& data = *constant.graph().data();
  auto& value = new_value(data, fresh_name(*data.model, constant.name()));
  auto& proto = *data.proto->add_initializer();
  if (const auto* stored = stored_tensor(*constant.data())) {
    proto = *stored;
  } else {
    encode_tensor(constant.constant().value_or(Tensor{}), proto);
  }
  proto.set_name(value.name);
  value.initializer = &proto;
  value.type = value.type_at_last_commit = stored_type(*data.model, proto);
  data.initializers.push_back(&value);
  return Value(&value);
}

void remove_initializer(Value value) {
  value.data()->is_removed = true;
  drop_annotation(value);
}

void sort(Graph graph) { graph.data()->sorted_in_file = graph.data()->needs_sync = true; }

void sync_proto(Model& model) {
  auto& data = model.data();
  if (data.retired.empty()) data.retired.emplace_back();
  std::unordered_map<const GraphData*, std::vector<onnx::NodeProto*>> removed;
  for (auto& node : data.nodes) {
    if (!node.is_removed && (node.is_built || node.is_edited)) drop_foreign_shardings(*node.proto);
    if (!node.is_removed || node.is_retired) continue;
    removed[node.graph].push_back(node.proto);
    retire(node);
  }
  for (const Graph graph : model.graphs()) {
    if (lags_behind(*graph.data())) sync_graph(*graph.data(), removed[graph.data()]);
  }
}

}  // namespace edit
}  // namespace onnx_fix
