#include "lib/rewrite/rule.h"
#include "lib/rewrite/target_release.h"
#include "passes/attention/softmax_attention.h"

// For a query that may attend to nothing, ONNX Runtime's Attention averages all the values.

namespace onnx_fix::passes::attention_row_masked {
namespace {

constexpr std::string_view name = "attention-row-masked";
/// The first release that was seen to give zeros.
constexpr Release corrected_in{1, 32};

Outcome repair(Node node, Rewriter& rw) {
  const Value mask = node.input(3);
  const Value result = node.output();
  if (!node.is("Attention") || mask.dtype() != DType::boolean || node.input(0).rank() != 4 ||
      mask.rank().value_or(0) == 0 || !attention::is_named_attention(node) ||
      !attention::may_hide_a_row(mask)) {
    return no_match();
  }
  if (result.only_consumer().made_by(name)) return no_match();
  if (targets_onnxruntime_since(rw.settings(), corrected_in)) return no_match();

  const Value keys = rw.reduce("ReduceMax", rw.cast(mask, DType::uint8), {-1}, true);
  rw.replace(result, rw.where(rw.cast(keys, DType::boolean), result, rw.scalar(0, result.dtype())));
  return fixed("ONNX Runtime gives an average for a query with no key, where PyTorch gives zeros")
      .only_for(Target::onnxruntime);
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "ONNX Runtime's Attention is wrong for a query whose keys are all masked",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .changes_results = true,
          .ops = {"Attention"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::attention_row_masked
