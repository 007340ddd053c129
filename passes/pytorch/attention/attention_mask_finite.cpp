// PyTorch gives zeros for a query that may attend to nothing. The exporter counts on -inf to make
// that row NaN, and then zeroes it, but it fills in the lowest finite number instead.
//   MatMul(Softmax(scores + Where(mask, 0, lowest)), v)  ->  Where(Any(mask, -1), MatMul(...), 0)

#include "passes/rule.h"

#include "passes/pytorch/attention/masked_rows.h"
#include "passes/pytorch/attention/softmax_attention.h"

namespace onnx_fix::passes::attention_mask_finite {
namespace {

constexpr std::string_view name = "attention-mask-finite";

/// A float16 converter clips the lowest number, but never above -1e4.
bool is_lowest_finite(Value fill) {
  const auto number = fill.uniform();
  if (!number || !std::isfinite(*number)) return false;
  if (fill.dtype() == DType::float16) return *number <= -1e4;
  constexpr double lowest_bfloat16 = -0x1.fep127;
  return *number <= lowest_bfloat16;
}

Outcome repair(Node product, Rewriter& rw) {
  const auto found = attention::attention_ending_at(product);
  if (!found || !found->zeroes_nan) return no_match("not the end of an attention with a bool mask");
  const Value mask = found->mask.input(0);
  const Value fill = found->mask.input(2);
  if (found->mask.input(1).uniform() != 0.0 || !is_lowest_finite(fill) || fill.rank() != 0)
    return no_match("the mask is not filled with the lowest finite number");
  if (!attention::may_hide_a_row(mask)) return no_match("every query has a key that is not masked");
  const bool recorded = static_cast<bool>(torch::call_head(product));
  const bool named = attention::is_named_attention(product);
  if (!named && (recorded || torch::has_torchscript_name(product)))
    return no_match("the model's own code computes this attention");
  const Value result = product.output();
  if (attention::are_rows_zeroed(result, mask, name)) return no_match("it has been repaired");

  // A fill of -inf would do too, but a quantizer that calibrates on it gets infinite scales.
  attention::zero_rows_without_keys(rw, result, mask);
  return fixed(
             "masks with the lowest finite {}, so a query with no key gets an average where "
             "PyTorch gives zeros",
             fill.dtype())
      .by(recorded ? Evidence::recorded_call : (named ? Evidence::exporter_name : Evidence::guess))
      .unsafe(!named);
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "A bool attention mask became the lowest finite number, not -inf",
          .severity = Severity::warning,
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attention_mask_finite
