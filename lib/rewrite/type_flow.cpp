#include "lib/rewrite/type_flow.h"

#include <cstddef>

namespace onnx_fix {
namespace {

bool share_type_parameter(const Schema::Formal* a, const Schema::Formal* b) {
  return a != nullptr && b != nullptr && a->homogeneous && b->homogeneous &&
         a->type_parameter == b->type_parameter;
}

}  // namespace

std::vector<Use> tied_inputs(Use use) {
  std::vector<Use> tied;
  const Schema* schema = use.node.schema();
  if (schema == nullptr) return tied;
  const Values inputs = use.node.inputs();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i != use.position && inputs[i] &&
        share_type_parameter(schema->input(use.position), schema->input(i))) {
      tied.push_back({use.node, i});
    }
  }
  return tied;
}

Values tied_outputs(Use use) {
  Values tied;
  const Schema* schema = use.node.schema();
  if (schema == nullptr) return tied;
  const Values outputs = use.node.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] && share_type_parameter(schema->input(use.position), schema->output(i))) {
      tied.push_back(outputs[i]);
    }
  }
  return tied;
}

}  // namespace onnx_fix
