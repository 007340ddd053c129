// The TorchScript exporter builds an attention mask from float32 constants whatever the model's
// type. Its own type promotion then widens the attention, and everything that follows it.
//   MatMul(Softmax(scores + mask), v)  ->  Cast<half>(MatMul(Softmax(scores + mask), v))

#include "passes/rule.h"

#include "lib/rewrite/type_flow.h"
#include "passes/pytorch/attention/softmax_attention.h"

namespace onnx_fix::passes::attention_float32_leak {
namespace {

bool has_float32_fill(Node mask) {
  const auto a = mask.input(1).uniform();
  const auto b = mask.input(2).uniform();
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  return mask.output().dtype() == DType::float32 &&
         ((a == 0.0 && b == hidden) || (a == hidden && b == 0.0));
}

/// The operand's half-precision type, looking through a Cast that type promotion inserted.
DType half_type(Value operand) {
  const Node cast = operand.producer();
  const DType dtype = (cast.is("Cast") ? cast.input(0) : operand).dtype();
  return is_half(dtype) ? dtype : DType::unknown;
}

/// Whether the float32 type reaches an output, or a node with a half-precision operand, before a
/// Cast converts it.
bool reaches_output_or_half_operand(Value leaked) {
  Values pending{leaked};
  std::unordered_set<const ValueData*> seen;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen.insert(value.data()).second) continue;
    if (value.is_graph_output()) return true;
    for (const Use use : value.uses()) {
      for (const Use peer : tied_inputs(use)) {
        if (is_half(peer.node.input(peer.position).dtype())) return true;
      }
      for (const Value output : tied_outputs(use)) pending.push_back(output);
    }
  }
  return false;
}

Outcome repair(Node product, Rewriter& rw) {
  const auto found = attention::attention_ending_at(product);
  if (!found || torch::call_head(product) || !has_float32_fill(found->mask))
    return no_match("not a TorchScript attention with a float32 mask");
  const Value scores = found->biased.input(0);
  const Value values = product.input(1);
  const DType half = half_type(values);
  if (half == DType::unknown || half_type(scores) != half)
    return no_match("the attention is not in half precision");
  if (!reaches_output_or_half_operand(product.output()))
    return no_match("a Cast narrows the result before it matters");

  // The softmax stays in float32, as it does in PyTorch's own kernels.
  rw.set_input(found->biased, 0, rw.cast(scores, DType::float32));
  const Value wide = rw.copy(product, {product.input(0), rw.cast(values, DType::float32)});
  if (const Node user = retype(rw, product.output(), rw.cast(wide, half))) {
    return cannot_fix("a float32 mask widens this {} attention, and {} \"{}\" cannot be narrowed",
                      half, user.op(), display_name(user));
  }
  return fixed("a float32 mask widens this {} attention, and all that follows it", half).unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "attention-float32-leak",
          .summary = "A float32 mask turns the rest of a half-precision model into float32",
          .evidence = Evidence::guess,
          .changes_results = true,
          .ops = {"MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attention_float32_leak
