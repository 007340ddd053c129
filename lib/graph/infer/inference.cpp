#include "lib/graph/detail/inference.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lib/graph/detail/constants.h"
#include "lib/graph/edit.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

// ONNX's checker lets these pass without a schema.
constexpr std::array<std::string_view, 11> experimental_ops{"ATen",
                                                            "Affine",
                                                            "ConstantFill",
                                                            "Crop",
                                                            "DynamicSlice",
                                                            "GRUUnit",
                                                            "GivenTensorFill",
                                                            "ImageScaler",
                                                            "ParametricSoftplus",
                                                            "Scale",
                                                            "ScaledTanh"};

// All that we take from an annotation is the element type.
const TypeEntry* declared_element_type(const ValueData& value) {
  if (value.declared == nullptr) return nullptr;
  auto type = value.declared->type();
  auto* inner = &type;
  while (inner->has_sequence_type() || inner->has_optional_type()) {
    inner = inner->has_sequence_type() ? inner->mutable_sequence_type()->mutable_elem_type()
                                       : inner->mutable_optional_type()->mutable_elem_type();
  }
  if (inner->has_tensor_type()) inner->mutable_tensor_type()->clear_shape();
  return intern_type(*value.graph->model, type);
}

bool assign_type(ValueData& value, const TypeEntry* type) {
  if (type == nullptr) type = declared_element_type(value);
  if (type == value.type) return false;
  auto& model = *value.graph->model;
  if (model.is_loaded && value.type == value.type_at_last_commit) {
    model.journal.retyped.push_back(&value);
  }
  value.type = type;
  return true;
}

const TypeEntry* initializer_type(const ValueData& value) {
  auto& model = *value.graph->model;
  if (value.initializer != nullptr) return stored_type(model, *value.initializer);
  onnx::TensorProto dense;
  dense.set_data_type(value.sparse_initializer->values().data_type());
  *dense.mutable_dims() = value.sparse_initializer->dims();
  return stored_type(model, dense);
}

std::optional<Fault> wiring_fault(const NodeData& node) {
  if (node.in_cycle)
    return Fault{Fault::Kind::cycle, "it is part of a cycle: it needs its own result"};
  if (node.redefines_a_name) {
    return Fault{Fault::Kind::signature, "an output has the name of an earlier value"};
  }
  for (const auto& input : node.inputs) {
    if (input.value == nullptr || !input.value->is_undefined) continue;
    return Fault{Fault::Kind::undefined_input,
                 fmt::format("nothing defines its input \"{}\"", input.value->name)};
  }
  return std::nullopt;
}

std::optional<Fault> unknown_operator_fault(Node node, std::optional<int> opset) {
  const auto domain = node.domain().empty() ? "ai.onnx" : node.domain();
  if (!opset) {
    return Fault{Fault::Kind::unknown_operator,
                 fmt::format("the domain {} is not imported", domain)};
  }
  const bool is_custom = !newest_opset(node.domain()) ||
                         node.graph().model().data().runtime_operators.contains(node.op()) ||
                         std::ranges::find(experimental_ops, node.op()) != experimental_ops.end();
  if (is_custom) return std::nullopt;
  return Fault{Fault::Kind::unknown_operator,
               fmt::format("opset {} of {} has no such operator", *opset, domain)};
}

Inferred infer_outputs(NodeData& data) {
  const Node node(&data);
  const auto opset = node.graph().opset(node.domain());
  data.definition = opset ? find_operator(data.op, *opset, node.domain()) : Operator{};
  auto fault = wiring_fault(data);
  if (!fault && data.definition.schema != nullptr) return infer_operator(data);
  if (!fault && data.callee != nullptr && opset) return infer_call(data);
  for (auto* subgraph : data.subgraphs) infer_graph(*subgraph, {});
  if (fault) return {.fault = fault};

  Inferred result{.fault = unknown_operator_fault(node, opset)};
  // An operator that is newer than the opset is invalid, but its results have types all the same.
  if (result.fault && opset && data.subgraphs.empty()) data.definition = later_definition(node);
  if (data.definition.schema != nullptr) result.outputs = infer_operator(data).outputs;
  data.definition = {};
  return result;
}

// Which of the two types counts depends on the IR version, which a repair may change.
bool contradicts_initializer(const ValueData& value) {
  return value.is_input && value.initializer != nullptr && value.declared != nullptr &&
         value.type != nullptr && contradicts(to_type(value.declared->type()), value.type->type);
}

// The validator compares the repaired model with this state.
void remember_loaded_state(Graph graph) {
  for (auto* node : graph.data()->nodes) {
    node->suspect_at_load = node->fault != nullptr || graph.owner().fault() != nullptr ||
                            graph.data()->root->calls_differ;
    for_each_read(*node, [&](const ValueData& value) {
      const NodeData* producer = value.producer;
      node->suspect_at_load |=
          value.type == nullptr || contradicts_initializer(value) ||
          (producer != nullptr && (producer->suspect_at_load || producer->fault));
    });
  }
}

}  // namespace

bool infer_node(NodeData& node) {
  auto& model = *node.graph->model;
  Inferred inferred = infer_outputs(node);
  // A fault that appears during a repair is blamed on that repair's rule.
  if (inferred.fault && !node.fault && !model.journal.rule.empty())
    node.blamed = model.journal.rule;
  node.fault = inferred.fault ? std::make_unique<Fault>(std::move(*inferred.fault)) : nullptr;

  bool changed = false;
  inferred.outputs.resize(node.outputs.size());
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    auto* output = node.outputs[i];
    if (output == nullptr) continue;
    changed |= assign_type(*output, inferred.outputs[i]);
    auto known = i == 0 && !node.fault ? evaluate(node, output->type) : nullptr;
    changed |= known && output->known ? *known != *output->known : known != output->known;
    output->known = std::move(known);
  }
  return changed;
}

TypeList infer_graph(GraphData& graph, const TypeList& inputs) {
  auto& model = *graph.model;
  for (auto* value : graph.initializers) {
    if (!value->is_input && !value->is_removed) assign_type(*value, initializer_type(*value));
  }
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    auto& value = *graph.inputs[i];
    const auto* type = i < inputs.size() ? inputs[i] : nullptr;
    if (stored_tensor(value) != nullptr) type = initializer_type(value);
    assign_type(value, type);
  }
  sort_nodes(graph);
  if (&graph != model.main) model.repeat_budget -= std::ssize(graph.nodes) + 1;
  for (auto* node : graph.nodes) infer_node(*node);
  TypeList outputs;
  for (const auto* value : graph.outputs) outputs.push_back(value->type);
  return outputs;
}

TypeList input_types(const NodeData& node, std::size_t first) {
  TypeList types;
  for (std::size_t i = first; i < node.inputs.size(); ++i) {
    types.push_back(node.inputs[i].value != nullptr ? node.inputs[i].value->type : nullptr);
  }
  return types;
}

const TypeEntry* join_types(ModelData& model, const TypeEntry* a, const TypeEntry* b) {
  if (a == b) return a;
  if (a == nullptr || b == nullptr) return nullptr;
  if (a->proto.has_sequence_type() && b->proto.has_sequence_type()) {
    const auto* element =
        join_types(model, intern_type(model, a->proto.sequence_type().elem_type()),
                   intern_type(model, b->proto.sequence_type().elem_type()));
    if (element == nullptr) return nullptr;
    onnx::TypeProto sequence;
    *sequence.mutable_sequence_type()->mutable_elem_type() = element->proto;
    return intern_type(model, sequence);
  }
  if (a->type.kind != Type::Kind::tensor || a->type.dtype != b->type.dtype) return nullptr;
  Type joined = a->type;
  const auto& other = b->type.shape;
  if (joined.shape && (!other || other->size() != joined.shape->size())) joined.shape.reset();
  for (std::size_t i = 0; joined.shape && other && i < other->size(); ++i) {
    if ((*joined.shape)[i] != (*other)[i]) (*joined.shape)[i] = {};
  }
  return intern_type(model, joined);
}

void infer::node(Node node) { infer_node(*node.data()); }

void infer::all(Model& model) {
  auto& data = model.data();
  data.repeat_budget = 200'000 + (8 * std::ssize(data.nodes));
  data.inferred_calls.clear();
  TypeList inputs;
  for (const auto* input : data.main->inputs) {
    inputs.push_back(intern_type(data, input->declared->type()));
  }
  infer_graph(*data.main, inputs);
  infer_functions(data);
  data.journal.calls_stale = false;
  for (const auto& entry : std::exchange(data.journal.postponed, {})) {
    std::get<NodeData*>(entry)->is_postponed = false;
  }
}

void infer::load(Model& model) {
  all(model);
  auto& data = model.data();
  for (auto& value : data.values) value.type_at_load = value.type_at_last_commit = value.type;
  for (const Graph graph : model.graphs()) remember_loaded_state(graph);
  for (auto* function : data.functions) function->was_called_at_load = !function->callers.empty();
  data.journal.retyped.clear();
  data.is_loaded = true;
}

void infer::accept_operators(Model& model, const std::vector<std::string>& ops) {
  auto& accepted = model.data().runtime_operators;
  for (const std::string& op : ops) {
    if (model.may_hold(op) && find_schema(op, model.main_graph().opset().value_or(0)) == nullptr)
      accepted.insert(op);
  }
  if (!accepted.empty()) load(model);
}

}  // namespace onnx_fix
