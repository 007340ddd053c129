#include "passes/pytorch/attention/softmax_attention.h"

#include <algorithm>
#include <cstddef>
#include <span>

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

bool may_hide_a_row(Value mask) {
  if (mask.uniform() == 1.0) return false;
  const auto tensor = mask.constant();
  if (!tensor || tensor->dims.empty()) return true;
  const auto keys = static_cast<std::size_t>(tensor->dims.back());
  for (std::span rest(tensor->ints); keys > 0 && rest.size() >= keys; rest = rest.subspan(keys)) {
    if (std::ranges::max(rest.first(keys)) == 0) return true;
  }
  return false;
}

bool is_named_attention(Node node) {
  constexpr std::string_view function = "scaled_dot_product_attention";
  if (const torch::CallHead call = torch::call_head(node)) {
    return call.is("aten.scaled_dot_product_attention");
  }
  // The user may have chosen the name of an output.
  return node.name().find(function) != std::string_view::npos ||
         (node.output().name().starts_with(function) && !node.output().is_graph_output());
}

Value zero_rows_without_keys(Builder& b, Value result, Value mask) {
  const Value keys = b.reduce("ReduceMax", b.cast(mask, DType::uint8), {-1}, true);
  return b.where(b.cast(keys, DType::boolean), result, b.scalar(0, result.dtype()));
}

}  // namespace onnx_fix::passes::attention
