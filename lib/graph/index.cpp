// Builds the use-def index from the protos.

#include <algorithm>
#include <charconv>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/graph/generated_name.h"

namespace onnx_fix {
namespace {

void reserve_name(ModelData& model, std::string_view name) {
  const auto marker = name.rfind(name_marker);
  if (marker == std::string_view::npos) return;
  const auto digits = name.substr(marker + name_marker.size());
  std::uint32_t number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc{}) {
    model.next_name = std::max(model.next_name, std::uint64_t{number} + 1);
  }
}

template <class Data>
Data& take_new(std::pmr::deque<Data>& all, std::vector<Data*>& spares) {
  if (spares.empty()) return all.emplace_back();
  Data& spare = *spares.back();
  spares.pop_back();
  return renew(spare);
}

ValueData& local_value(GraphData& graph, const std::string& name) {
  const auto found = graph.values.find(name);
  return found != graph.values.end() ? *found->second : new_value(graph, name);
}

ValueData& resolve_value(GraphData& graph, const std::string& name) {
  if (auto* found = find_value(&graph, name)) return *found;
  auto& value = new_value(graph, name);
  value.is_undefined = true;
  return value;
}

void add_indexed_input(GraphData& graph, const std::string& name, onnx::ValueInfoProto* declared) {
  auto& value = local_value(graph, name);
  value.is_input = true;
  value.declared = declared;
  graph.inputs.push_back(&value);
}

void add_indexed_output(GraphData& graph, const std::string& name, onnx::ValueInfoProto* declared) {
  auto& value = resolve_value(graph, name);
  value.output_of.push_back(&graph);
  if (value.graph == &graph && !value.is_input && declared != nullptr) value.declared = declared;
  graph.outputs.push_back(&value);
}

Role recorded_role(Node node) {
  if (node.metadata(rule_metadata_key).empty()) return Role::original;
  const auto found = std::ranges::find(role_names, node.metadata(role_metadata_key));
  return found == role_names.end() ? Role::corrected : Role(found - role_names.begin());
}

void index_graph(GraphData& graph, onnx::GraphProto& proto);

void index_subgraphs(NodeData& node) {
  for (auto& attribute : *node.proto->mutable_attribute()) {
    // A graph in an attribute of another type is stray data, which an edit may overwrite.
    const auto type = attribute.type();
    if (type != onnx::AttributeProto::GRAPH && type != onnx::AttributeProto::GRAPHS &&
        type != onnx::AttributeProto::UNDEFINED) {
      continue;
    }
    const auto add = [&](onnx::GraphProto& proto) {
      auto& subgraph = new_graph(*node.graph->model, &node);
      subgraph.owner_attribute = attribute.name();
      index_graph(subgraph, proto);
    };
    if (attribute.has_g()) add(*attribute.mutable_g());
    for (auto& proto : *attribute.mutable_graphs()) add(proto);
  }
}

template <class Proto>
void index_body(GraphData& graph, Proto& proto) {
  // All outputs first, since the file's order may be wrong.
  for (auto& node_proto : *proto.mutable_node()) {
    auto& node = new_node(graph, node_proto);
    for (const auto& name : node_proto.output()) {
      const auto defined_before = graph.values.size();
      auto* value = name.empty() ? nullptr : &new_value(graph, name);
      node.outputs.push_back(value);
      if (value == nullptr) continue;
      value->producer = &node;
      if (node.first_output_at_load == nullptr) node.first_output_at_load = value;
      node.redefines_a_name |= graph.values.size() == defined_before;
    }
  }
  for (auto* node : graph.nodes) {
    node->inputs.reserve(static_cast<std::size_t>(node->proto->input_size()));
    for (const auto& name : node->proto->input()) {
      link_input(*node, node->inputs.size(), name.empty() ? nullptr : &resolve_value(graph, name));
    }
    index_subgraphs(*node);
  }
  for (auto& info : *proto.mutable_value_info()) {
    reserve_name(*graph.model, info.name());
    const auto found = graph.values.find(info.name());
    if (found != graph.values.end() && found->second->declared == nullptr) {
      found->second->declared = &info;
    }
  }
  graph.needs_sorting = true;
}

void index_graph(GraphData& graph, onnx::GraphProto& proto) {
  graph.proto = &proto;
  graph.values.reserve(static_cast<std::size_t>(proto.node_size()) +
                       static_cast<std::size_t>(proto.initializer_size()));
  for (auto& input : *proto.mutable_input()) add_indexed_input(graph, input.name(), &input);
  for (const auto& tensor : proto.initializer()) {
    graph.initializers.push_back(&local_value(graph, tensor.name()));
    graph.initializers.back()->initializer = &tensor;
  }
  for (const auto& tensor : proto.sparse_initializer()) {
    graph.initializers.push_back(&local_value(graph, tensor.values().name()));
    graph.initializers.back()->sparse_initializer = &tensor;
  }
  index_body(graph, proto);
  for (auto& output : *proto.mutable_output()) add_indexed_output(graph, output.name(), &output);
  sort_nodes(graph);
}

GraphData& register_function(ModelData& model, onnx::FunctionProto& function) {
  auto& graph = new_graph(model, nullptr);
  graph.function = &function;
  model.functions.push_back(&graph);
  model.function_by_id.emplace(function_id(function.domain(), function.name(), function.overload()),
                               &graph);
  return graph;
}

void index_function_body(GraphData& graph) {
  for (const auto& name : graph.function->input()) add_indexed_input(graph, name, nullptr);
  index_body(graph, *graph.function);
  for (const auto& name : graph.function->output()) add_indexed_output(graph, name, nullptr);
  sort_nodes(graph);
}

}  // namespace

GraphData& new_graph(ModelData& model, NodeData* owner) {
  auto& graph = model.graphs.emplace_back();
  graph.model = &model;
  graph.owner = owner;
  graph.root = owner != nullptr ? owner->graph->root : &graph;
  if (owner != nullptr) owner->subgraphs.push_back(&graph);
  return graph;
}

ValueData& new_value(GraphData& graph, std::string name) {
  auto& value = take_new(graph.model->values, graph.model->spare_values);
  value.name = std::move(name);
  value.graph = &graph;
  graph.values.emplace(value.name, &value);
  reserve_name(*graph.model, value.name);
  return value;
}

NodeData& new_node(GraphData& graph, onnx::NodeProto& proto) {
  auto& model = *graph.model;
  auto& node = take_new(model.nodes, model.spare_nodes);
  node.proto = &proto;
  node.graph = &graph;
  node.op = *model.op_names.insert(proto.op_type()).first;
  node.in_default_domain = is_default_domain(proto.domain());
  node.origin = &node;
  node.role = recorded_role(Node(&node));
  node.position = graph.nodes.size();
  if (!model.functions.empty()) {
    const auto found =
        model.function_by_id.find(function_id(proto.domain(), proto.op_type(), proto.overload()));
    if (found != model.function_by_id.end()) link_callee(node, found->second);
  }
  graph.nodes.push_back(&node);
  reserve_name(model, proto.name());
  return node;
}

void index_model(ModelData& model) {
  for (auto& function : *model.proto->mutable_functions()) register_function(model, function);
  model.main = &new_graph(model, nullptr);
  index_graph(*model.main, *model.proto->mutable_graph());
  for (auto* function : model.functions) index_function_body(*function);
}

GraphData& index_function(ModelData& model, onnx::FunctionProto& function) {
  auto& graph = register_function(model, function);
  index_function_body(graph);
  return graph;
}

void link_callee(NodeData& node, GraphData* function) {
  node.callee = function;
  if (function != nullptr) function->callers.push_back(&node);
}

void link_input(NodeData& node, std::size_t position, ValueData* value) {
  if (position >= node.inputs.size()) node.inputs.resize(position + 1);
  auto& input = node.inputs[position];
  if (input.value != nullptr) {
    auto& uses = input.value->uses;
    const Use moved = uses.back();
    moved.node.data()->inputs[moved.position].use = input.use;
    uses[input.use] = moved;
    uses.pop_back();
  }
  input.value = value;
  if (value == nullptr) return;
  input.use = value->uses.size();
  value->uses.push_back({Node(&node), position});
}

ValueData* find_value(const GraphData* graph, std::string_view name) {
  for (; graph != nullptr; graph = graph->owner != nullptr ? graph->owner->graph : nullptr) {
    const auto found = graph->values.find(name);
    if (found != graph->values.end()) return found->second;
  }
  return nullptr;
}

std::string function_id(const std::string& domain, const std::string& name,
                        const std::string& overload) {
  return (is_default_domain(domain) ? "" : domain) + '\0' + name + '\0' + overload;
}

std::string fresh_name(ModelData& model, std::string_view stem) {
  std::string name(stem.substr(0, stem.rfind(name_marker)));
  name += name_marker;
  return name + std::to_string(model.next_name++);
}

}  // namespace onnx_fix
