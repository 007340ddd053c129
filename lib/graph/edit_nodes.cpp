#include <algorithm>

#include "lib/graph/detail/data.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

void note_change(NodeData& node) {
  auto& journal = node.graph->model->journal;
  if (journal.before_change) journal.before_change(Node(&node));
  journal.touched.push_back(&node);
  node.is_edited = true;
  if (!journal.rule.empty()) node.blamed = journal.rule;
}

// A node's reads include its subgraphs', so the graphs around it may need a new order too.
void note_new_order(GraphData* graph) {
  for (; graph != nullptr; graph = graph->owner != nullptr ? graph->owner->graph : nullptr) {
    graph->needs_sorting = graph->needs_sync = true;
  }
}

void write_input(NodeData& node, std::size_t position, ValueData* value) {
  if (position < node.inputs.size() && node.inputs[position].value != nullptr) {
    node.graph->model->journal.released.push_back(node.inputs[position].value);
  }
  link_input(node, position, value);
  auto& names = *node.proto->mutable_input();
  while (std::cmp_less(names.size(), node.inputs.size())) names.Add();
  names[static_cast<int>(position)] = value != nullptr ? value->name : "";
}

void trim_omitted_inputs(NodeData& node) {
  // Loop's first two inputs may be empty, and must still be there.
  const std::size_t kept = node.op == "Loop" ? 2 : 0;
  while (node.inputs.size() > kept && node.inputs.back().value == nullptr) {
    node.inputs.pop_back();
    node.proto->mutable_input()->RemoveLast();
  }
}

void inherit_metadata(onnx::NodeProto& to, const onnx::NodeProto& from) {
  for (const auto& entry : from.metadata_props()) {
    const bool has_key = std::ranges::any_of(
        to.metadata_props(), [&](const auto& own) { return own.key() == entry.key(); });
    if (!has_key) *to.add_metadata_props() = entry;
  }
}

std::string& metadata_entry(onnx::NodeProto& proto, std::string_view key) {
  for (auto& entry : *proto.mutable_metadata_props()) {
    if (entry.key() == key) return *entry.mutable_value();
  }
  auto& entry = *proto.add_metadata_props();
  entry.set_key(key);
  return *entry.mutable_value();
}

void record_rule(NodeData& node, std::string_view rule) {
  if (Node(&node).built_by(rule)) return;
  std::string& rules = metadata_entry(*node.proto, rule_metadata_key);
  rules.append(rules.empty() ? "" : ",").append(rule);
}

void declare(onnx::ValueInfoProto& info, const ValueData& value, const Type& type) {
  info.set_name(value.name);
  if (type.dtype != DType::unknown) *info.mutable_type() = to_proto(type);
}

}  // namespace

namespace edit {

Node add_node(Graph graph, std::string_view op, const Values& inputs, std::size_t outputs,
              Node anchor, std::string_view rule) {
  auto& data = *graph.data();
  auto& proto = data.function != nullptr ? *data.function->add_node() : *data.proto->add_node();
  proto.set_op_type(op);
  auto& node = new_node(data, proto);
  node.is_built = true;
  node.blamed = rule;
  note_new_order(&data);
  if (anchor) {
    if (anchor.graph() == graph) place_before(node, *anchor.data());
    node.origin = anchor.data()->origin;
    node.origin->is_origin = true;
    node.corrects_results = anchor.data()->corrects_results;
    *proto.mutable_device_configurations() = anchor.data()->proto->device_configurations();
    // A stack trace is long, and a constant has no line worth showing.
    if (op != "Constant") *proto.mutable_metadata_props() = anchor.data()->proto->metadata_props();
  }
  record_rule(node, rule);
  set_role(Node(&node), Role::helper);

  for (std::size_t i = 0; i < inputs.size(); ++i) write_input(node, i, inputs[i].data());
  trim_omitted_inputs(node);
  const auto stem = anchor.output() ? anchor.output().name() : op;
  proto.set_name(fresh_name(*data.model, stem));
  for (std::size_t i = 0; i < outputs; ++i) add_output(Node(&node));
  return Node(&node);
}

void add_output(Node node) {
  auto& data = *node.data();
  auto name =
      data.outputs.empty() ? data.proto->name() : fresh_name(*data.graph->model, node.name());
  auto& value = new_value(*data.graph, std::move(name));
  value.producer = &data;
  data.outputs.push_back(&value);
  data.proto->add_output(value.name);
}

void copy_definition(Node to, Node from) {
  const auto& source = *from.data()->proto;
  auto& proto = *to.data()->proto;
  *proto.mutable_attribute() = source.attribute();
  if (source.has_domain()) proto.set_domain(source.domain());
  if (source.has_overload()) proto.set_overload(source.overload());
  if (source.has_doc_string()) proto.set_doc_string(source.doc_string());
  to.data()->in_default_domain = from.data()->in_default_domain;
  link_callee(*to.data(), from.data()->callee);
}

Graph add_subgraph(Node node, std::string_view attribute) {
  auto& model = *node.data()->graph->model;
  auto& proto = *node.data()->proto->add_attribute();
  proto.set_name(attribute);
  proto.set_type(onnx::AttributeProto::GRAPH);
  auto& graph = new_graph(model, node.data());
  graph.owner_attribute = attribute;
  graph.proto = proto.mutable_g();
  graph.proto->set_name(fresh_name(model, attribute));
  return Graph(&graph);
}

Value add_subgraph_input(Graph subgraph, const Type& type) {
  auto& graph = *subgraph.data();
  auto& value = new_value(graph, fresh_name(*graph.model, subgraph.owner().output().name()));
  value.is_input = true;
  value.declared = graph.proto->add_input();
  value.type = value.type_at_last_commit = intern_type(*graph.model, type);
  declare(*value.declared, value, type);
  graph.inputs.push_back(&value);
  return Value(&value);
}

void add_subgraph_output(Graph subgraph, Value value) {
  auto& graph = *subgraph.data();
  auto& data = *value.data();
  data.declared = graph.proto->add_output();
  declare(*data.declared, data, {.kind = Type::Kind::tensor, .dtype = value.dtype()});
  data.output_of.push_back(&graph);
  graph.outputs.push_back(&data);
}

void assume_role(Node node, Role role) { node.data()->role = role; }

void set_role(Node node, Role role) {
  assume_role(node, role);
  metadata_entry(*node.data()->proto, role_metadata_key) =
      role_names.at(static_cast<std::size_t>(role));
}

void set_input(Node node, std::size_t position, Value value) {
  note_change(*node.data());
  write_input(*node.data(), position, value.data());
  trim_omitted_inputs(*node.data());
  note_new_order(node.data()->graph);
}

void set_attr(Node node, std::string_view name, const AttrValue& value) {
  note_change(*node.data());
  auto& attributes = *node.data()->proto->mutable_attribute();
  const auto found = std::ranges::find(attributes, name, &onnx::AttributeProto::name);
  auto& attribute = found != attributes.end() ? *found : *attributes.Add();
  attribute.Clear();
  attribute.set_name(name);
  encode_attribute(value, attribute);
}

void remove_attr(Node node, std::string_view name) {
  auto& attributes = *node.data()->proto->mutable_attribute();
  const auto found = std::ranges::find(attributes, name, &onnx::AttributeProto::name);
  if (found == attributes.end()) return;
  note_change(*node.data());
  attributes.erase(found);
}

void exchange_producers(Value old, Value with, const std::function<bool(Node)>& followers) {
  auto& first = *old.data()->producer;
  auto& second = *with.data()->producer;
  note_change(first);
  note_change(second);
  const auto uses_of_old = old.uses();
  for (const Use& use : with.uses()) write_input(*use.node.data(), use.position, old.data());
  for (const Use& use : uses_of_old) {
    if (followers(use.node)) write_input(*use.node.data(), use.position, with.data());
  }

  const auto first_slot = std::ranges::find(first.outputs, old.data());
  const auto second_slot = std::ranges::find(second.outputs, with.data());
  first.proto->set_output(static_cast<int>(first_slot - first.outputs.begin()), with.name());
  second.proto->set_output(static_cast<int>(second_slot - second.outputs.begin()), old.name());
  std::swap(*first_slot, *second_slot);
  std::swap(old.data()->producer, with.data()->producer);
  // `old` keeps its type until it is inferred again, so that the inference notices the change.
  with.data()->type = old.data()->type;
  with.data()->type_at_load = old.data()->type_at_load;
  with.data()->known = old.data()->known;

  inherit_metadata(*second.proto, *first.proto);
  if (second.is_built) {
    *second.proto->mutable_device_configurations() = first.proto->device_configurations();
  }
  second.corrects_results |= first.corrects_results;
  first.graph->model->journal.released.push_back(with.data());
  const auto& touched = first.graph->model->journal.touched;
  const bool name_is_passed_on =
      first.outputs.size() > 1 && std::ranges::any_of(touched, [&](const NodeData* other) {
        return other != &first && other->proto->name() == first.proto->name();
      });
  // The node's name passes on too, so that --assume and other tools still find it.
  if (is_orphan(first) && !name_is_passed_on) second.proto->set_name(first.proto->name());
}

void exchange_names(Node a, Node b) {
  a.data()->proto->mutable_name()->swap(*b.data()->proto->mutable_name());
}

void remove_node(Node node) {
  auto& data = *node.data();
  if (data.is_removed) return;
  auto& journal = data.graph->model->journal;
  if (journal.before_change) journal.before_change(node);
  data.is_removed = true;
  // A fault in a function's body is also a fault of its calls.
  if (data.fault && data.graph->root->function != nullptr) journal.calls_stale = true;
  if (data.callee != nullptr) data.callee->is_stale = journal.calls_stale = true;
  note_new_order(data.graph);
  for (auto* subgraph : data.subgraphs) {
    for (auto* output : subgraph->outputs) {
      std::erase(output->output_of, subgraph);
      journal.released.push_back(output);
    }
    for (auto* inner : subgraph->nodes) remove_node(Node(inner));
    for (auto* initializer : subgraph->initializers) initializer->is_removed = true;
  }
  for (std::size_t i = 0; i < data.inputs.size(); ++i) {
    if (data.inputs[i].value != nullptr) journal.released.push_back(data.inputs[i].value);
    link_input(data, i, nullptr);
  }
  for (auto* output : data.outputs) {
    if (output == nullptr) continue;
    output->is_removed = true;
    drop_annotation(Value(output));
  }
}

}  // namespace edit
}  // namespace onnx_fix
