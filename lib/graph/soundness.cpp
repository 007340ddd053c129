#include "lib/graph/soundness.h"

#include <algorithm>

#include "lib/graph/detail/data.h"

namespace onnx_fix {

bool is_undefined(Value value) { return value.data()->is_undefined; }

bool has_untyped_operand(const Model& model) {
  return std::ranges::any_of(model.data().values, [](const ValueData& value) {
    return value.type == nullptr && !value.uses.empty() && value.graph->root->function == nullptr;
  });
}

bool has_runtime_operators(const Model& model) { return !model.data().runtime_operators.empty(); }

bool was_suspect_at_load(Node node) { return node.data()->suspect_at_load; }

bool was_only_uncovered(Node node) {
  const NodeData& data = *node.data();
  return !data.is_built && !data.is_edited && data.subgraphs.empty() && data.callee == nullptr &&
         std::ranges::none_of(data.inputs, [](const NodeData::Input& input) {
           return input.value != nullptr && input.value->type_at_load != nullptr &&
                  contradicts(input.value->type_at_load->type, Value(input.value).type());
         });
}

bool may_have_hidden_a_fault(const Model& model) {
  const ModelData& data = model.data();
  const auto is_suspect = [](const NodeData& node) {
    return node.suspect_at_load ||
           (!node.is_built && node.definition.schema == nullptr && node.callee == nullptr);
  };
  const auto was_misdeclared = [](const ValueData& value) {
    return value.declared != nullptr && value.type_at_load != nullptr &&
           contradicts(to_type(value.declared->type()), value.type_at_load->type);
  };
  // An input that is also an output is declared twice.
  const auto contradicts_input = [&](const onnx::ValueInfoProto& output) {
    const Value value(find_value(data.main, output.name()));
    return value.is_graph_input() && contradicts(to_type(output.type()), value.type());
  };
  return std::ranges::any_of(data.nodes, is_suspect) ||
         std::ranges::any_of(data.proto->graph().output(), contradicts_input) ||
         std::ranges::any_of(data.values, was_misdeclared);
}

std::string_view blamed_rule(Node node) { return node.data()->blamed; }

}  // namespace onnx_fix
