#include <limits>

#include "lib/provenance/recorded_call.h"
#include "lib/rewrite/rule.h"
#include "passes/pytorch/attention/softmax_attention.h"

// PyTorch gives zeros for a query that may attend to nothing. The exporter counts on -inf to make
// that row NaN, and then zeroes it, but it fills in the lowest finite number instead.

namespace onnx_fix::passes::attention_mask_finite {
namespace {

bool is_lowest_finite(Value fill) {
  constexpr double lowest_float16 = -65504.0;
  constexpr double lowest_bfloat16 = -0x1.fep127;
  switch (fill.dtype()) {
    case DType::float16:
      return fill.uniform() == lowest_float16;
    case DType::bfloat16:
      return fill.uniform() == lowest_bfloat16;
    case DType::float32:
      return fill.uniform() == double{std::numeric_limits<float>::lowest()};
    case DType::float64:
      return fill.uniform() == std::numeric_limits<double>::lowest();
    default:
      return false;
  }
}

bool feeds_nan_test(Node add) {
  const Node softmax = add.output().only_consumer();
  for (const Use use : softmax.output().uses()) {
    if (softmax.is("Softmax") && use.node.is("IsNaN")) return true;
  }
  return false;
}

Outcome repair(Node product, Rewriter& rw) {
  const auto found = attention::attention_ending_at(product);
  if (!found || !found->zeroes_nan) return no_match();
  const Node mask = found->mask;
  const Value fill = mask.input(2);
  if (mask.input(1).uniform() != 0.0 || !is_lowest_finite(fill) || fill.rank() != 0 ||
      !attention::may_hide_a_row(mask.input(0))) {
    return no_match();
  }
  const bool recorded = static_cast<bool>(torch::call_head(product));
  const bool named = attention::is_named_attention(product);
  if (recorded && !named) return no_match();

  rw.move_to(mask);
  const Value infinite =
      rw.copy(mask, {mask.input(0), mask.input(1),
                     rw.scalar(-std::numeric_limits<double>::infinity(), fill.dtype())});
  // Layers share one mask, and go on sharing it.
  for (const Use use : mask.output().uses()) {
    if (use.node == found->biased || (use.node.is("Add") && feeds_nan_test(use.node))) {
      rw.set_input(use.node, use.position, infinite);
    }
  }
  return fixed(
             "masks with the lowest finite {}, so a query with no key gets an average where "
             "PyTorch gives zeros",
             fill.dtype())
      .by(recorded ? Evidence::recorded_call : (named ? Evidence::exporter_name : Evidence::guess))
      .unsafe(!named);
}

}  // namespace

Rule rule() {
  return {.name = "attention-mask-finite",
          .summary = "A bool attention mask became the lowest finite number, not -inf",
          .severity = Severity::warning,
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attention_mask_finite
