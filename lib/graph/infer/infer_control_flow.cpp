// Inference for If and Loop. ONNX's own loses ranks that are known, as when the condition is
// constant or the body does not change the rank.

#include <fmt/format.h>

#include <algorithm>

#include "lib/graph/detail/inference.h"
#include "lib/tensor/proto.h"

namespace onnx_fix {
namespace {

bool dtypes_differ(const TypeEntry* a, const TypeEntry* b) {
  return a != nullptr && b != nullptr && a->type.kind == b->type.kind &&
         a->type.dtype != b->type.dtype;
}

Inferred malformed_subgraphs(const NodeData& node) {
  for (auto* subgraph : node.subgraphs) infer_graph(*subgraph, {});
  // A function may be handed the graph as an attribute.
  if (node.graph->root->function != nullptr && node.subgraphs.empty()) return {};
  return {.fault = Fault{Fault::Kind::signature,
                         "its subgraph does not have the inputs and outputs that the node has"}};
}

const TypeEntry* stacked_type(ModelData& model, const TypeEntry* element) {
  if (element == nullptr) return nullptr;
  Type type = element->type;
  if (type.shape) type.shape->insert(type.shape->begin(), Dim{});
  return intern_type(model, type);
}

}  // namespace

Inferred infer_if(NodeData& node) {
  auto* then_branch = Node(&node).subgraph("then_branch").data();
  auto* else_branch = Node(&node).subgraph("else_branch").data();
  for (const auto* branch : {then_branch, else_branch}) {
    const auto must_be_fed = [](const ValueData* input) { return input->initializer == nullptr; };
    if (branch == nullptr || branch->outputs.size() != node.outputs.size() ||
        std::ranges::any_of(branch->inputs, must_be_fed)) {
      return malformed_subgraphs(node);
    }
  }
  const Value condition = Node(&node).input(0);
  const auto taken = condition.ints();
  then_branch->is_unreachable = taken == Ints{0};
  else_branch->is_unreachable = taken == Ints{1};
  const auto when_true = infer_graph(*then_branch, {});
  const auto when_false = infer_graph(*else_branch, {});

  Inferred result;
  if (condition.dtype() != DType::unknown && condition.dtype() != DType::boolean) {
    result.fault = {Fault::Kind::type, fmt::format("its condition is {}", condition.dtype())};
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const auto* a = then_branch->is_unreachable ? when_false[i] : when_true[i];
    const auto* b = else_branch->is_unreachable ? when_true[i] : when_false[i];
    result.outputs.push_back(join_types(*node.graph->model, a, b));
    if (dtypes_differ(when_true[i], when_false[i])) {
      result.fault = {Fault::Kind::type,
                      fmt::format("its branches give {} and {}", when_true[i]->type.dtype,
                                  when_false[i]->type.dtype)};
    }
  }
  return result;
}

Inferred infer_loop(NodeData& node) {
  auto& model = *node.graph->model;
  auto* body = Node(&node).subgraph("body").data();
  auto carried = input_types(node, 2);
  const bool omits_carried = !carried.empty() && node.inputs.back().value == nullptr;
  if (body == nullptr || omits_carried || body->inputs.size() != carried.size() + 2 ||
      body->outputs.size() != node.outputs.size() + 1 || node.outputs.size() < carried.size()) {
    return malformed_subgraphs(node);
  }

  Inferred result;
  TypeList outputs;
  // Widen the carried types until the body keeps them.
  for (bool is_steady = false; !is_steady;) {
    const bool is_last_round = model.repeat_budget < 0;
    for (auto& type : carried) {
      if (!is_last_round || type == nullptr) continue;
      type = intern_type(model, Type{.kind = type->type.kind, .dtype = type->type.dtype});
    }
    // Runtimes differ on whether the iteration number and the condition are scalars.
    TypeList inputs{intern_type(model, Type{Type::Kind::tensor, DType::int64, {}}),
                    intern_type(model, Type{Type::Kind::tensor, DType::boolean, {}})};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto declared = Value(body->inputs[i]).declared_type();
      if (declared && declared->shape) inputs[i] = intern_type(model, *declared);
    }
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    outputs = infer_graph(*body, inputs);
    is_steady = true;
    for (std::size_t i = 0; i < carried.size() && !is_last_round; ++i) {
      if (dtypes_differ(carried[i], outputs[i + 1])) {
        result.fault = {Fault::Kind::type,
                        fmt::format("a carried value enters as {} and leaves as {}",
                                    carried[i]->type.dtype, outputs[i + 1]->type.dtype)};
        continue;
      }
      const auto* joined = join_types(model, carried[i], outputs[i + 1]);
      is_steady = is_steady && joined == carried[i];
      carried[i] = joined;
    }
  }
  result.outputs = carried;
  for (std::size_t i = carried.size() + 1; i < outputs.size(); ++i) {
    result.outputs.push_back(stacked_type(model, outputs[i]));
  }
  return result;
}

}  // namespace onnx_fix
