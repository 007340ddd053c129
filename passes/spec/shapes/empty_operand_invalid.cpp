// PyTorch returns early from a call on an empty tensor. The exporter writes the general
// lowering, whose shapes then do not add up, and annotates the result with the right shape.
//   Op(empty)  ->  an empty Constant of the declared shape

#include "passes/rule.h"

#include "passes/support/emptiness.h"

namespace onnx_fix::passes::empty_operand_invalid {
namespace {

bool has_invalid_shapes(Node node) {
  if (const Fault* fault = node.fault()) return fault->kind == Fault::Kind::shape;
  const auto data = node.input(0).rank();
  const auto index = node.input(1).rank();
  return node.is("GatherElements") && data && index && data != index;
}

/// The nearest values, declared empty, through which all that `broken` computes must pass.
/// None if something else depends on it.
Values empty_results_of(Node broken) {
  constexpr std::size_t most_nodes = 128;  // well above the longest lowering of one call
  Values results;
  Nodes reached{broken};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    if (next == most_nodes) return {};
    for (const Value output : reached[next].outputs()) {
      if (declared_empty_shape(output)) {
        results.push_back(output);
        continue;
      }
      if (output.is_graph_output()) return {};
      for (const Use& use : output.uses()) {
        if (use.node.graph() != broken.graph()) return {};
        if (std::ranges::count(reached, use.node) == 0) reached.push_back(use.node);
      }
    }
  }
  return results;
}

Outcome repair(Node node, Rewriter& rw) {
  if (!has_invalid_shapes(node)) return no_match("its shapes are valid");
  const Values inputs = node.inputs();
  // An empty constant is a list of axes or an omitted optional, not an operand.
  const auto operand = std::ranges::find_if(
      inputs, [](Value input) { return is_empty(input) && !input.is_stored_constant(); });
  if (operand == inputs.end()) return no_match("no operand is empty");
  const Values results = empty_results_of(node);
  if (results.empty()) return no_match("a result that is not empty depends on it");

  for (const Value result : results) {
    const DType dtype =
        result.dtype() != DType::unknown ? result.dtype() : result.declared_type()->dtype;
    if (dtype == DType::unknown) return no_match("the result's type is not known");
    rw.replace(result, rw.constant({.dtype = dtype, .dims = *declared_empty_shape(result)}));
  }
  return fixed("is invalid for the empty operand {}, and leads only to empty results",
               operand->type())
      // Some producers declare a size that they do not know as 0.
      .unsafe(!torch::is_exported(node));
}

}  // namespace

Rule rule() {
  return {.name = "empty-operand-invalid",
          .summary = "Nodes that compute an empty result are invalid for their empty operand",
          .evidence = Evidence::graph_form,
          .on_node = repair};
}

}  // namespace onnx_fix::passes::empty_operand_invalid
