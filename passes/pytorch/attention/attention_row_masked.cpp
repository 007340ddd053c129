// PyTorch gives zeros for a query that may attend to nothing. Older exports give NaN, and ONNX
// Runtime's Attention averages all the values.
//   attention(q, k, v, mask)  ->  Where(Any(mask, -1), attention(q, k, v, mask), 0)

#include "passes/rule.h"

#include "passes/pytorch/attention/masked_rows.h"
#include "passes/pytorch/attention/softmax_attention.h"

namespace onnx_fix::passes::attention_row_masked {
namespace {

constexpr std::string_view name = "attention-row-masked";

/// The bool mask of an attention that does not handle a fully masked query.
Value unguarded_mask(Node node) {
  if (node.is("Attention")) return node.input(0).rank() == 4 ? node.input(3) : Value{};
  const auto found = attention::attention_ending_at(node);
  // With its branches swapped, the Where comes from is_causal=True, which never masks a whole row.
  if (!found || found->zeroes_nan || found->mask.input(1).uniform() != 0.0 ||
      found->mask.input(2).uniform() != -std::numeric_limits<double>::infinity()) {
    return {};
  }
  return found->mask.input(0);
}

Outcome repair(Node node, Rewriter& rw) {
  if (!attention::is_named_attention(node))
    return no_match("not a scaled_dot_product_attention call");
  const Value mask = unguarded_mask(node);
  const Value result = node.output();
  const bool fused = node.is("Attention");
  if (mask.dtype() != DType::boolean || mask.rank().value_or(0) == 0)
    return no_match("it has no bool mask, or already handles a fully masked query");
  if (!attention::may_hide_a_row(mask)) return no_match("every query has a key that is not masked");
  if (attention::are_rows_zeroed(result, mask, name)) return no_match("it has been repaired");

  attention::zero_rows_without_keys(rw, result, mask);
  if (!fused) return fixed("a query with no key gets NaN, where PyTorch gives zeros");
  return fixed("ONNX Runtime gives an average for a query with no key, where PyTorch gives zeros")
      .by(Evidence::runtime);
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "A query whose keys are all masked does not get zeros",
          .severity = Severity::warning,
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .is_workaround = true,
          .ops = {"Attention", "MatMul"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attention_row_masked
