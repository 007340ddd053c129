#include "passes/pytorch/attention/softmax_attention.h"

#include "lib/provenance/recorded_call.h"

namespace onnx_fix::passes::attention {

std::optional<SoftmaxAttention> attention_ending_at(Node product) {
  if (!product.is("MatMul")) return std::nullopt;
  Node step = product.input(0).producer();
  if (step.is("Dropout")) step = step.input(0).producer();
  const Node test = step.input(0).producer();
  const bool zeroes_nan = step.is("Where") && test.is("IsNaN") && test.input(0) == step.input(2) &&
                          step.input(1).uniform() == 0.0;
  if (zeroes_nan) step = step.input(2).producer();
  const Node biased = step.input(0).producer();
  const Node mask = biased.input(1).producer();
  if (!step.is("Softmax") || !biased.is("Add") || !mask.is("Where")) return std::nullopt;
  return SoftmaxAttention{product, biased, mask, zeroes_nan};
}

bool is_named_attention(Node node) {
  constexpr std::string_view function = "scaled_dot_product_attention";
  if (const torch::CallHead call = torch::call_head(node)) {
    return call.is("aten.scaled_dot_product_attention");
  }
  // The user chooses the names of outputs, and of the modules after which TorchScript names nodes.
  return node.name().starts_with("node_scaled_dot_product_attention") ||
         (node.output().name().starts_with(function) && !node.output().is_graph_output());
}

}  // namespace onnx_fix::passes::attention
