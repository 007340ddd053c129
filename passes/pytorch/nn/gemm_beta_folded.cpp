// onnxscript's optimizer folds a batch norm into the bias of a Gemm as if beta were 1, and keeps
// beta.
//   BatchNormalization(Gemm<beta>(x, w, b))
//     ->  Gemm<beta>(x, w * s, (b - mean) * s + shift), which is reported

#include "passes/rule.h"

namespace onnx_fix::passes::gemm_beta_folded {
namespace {

Outcome repair(Node gemm, Rewriter& /*rw*/) {
  const float beta = gemm.float_attr("beta").value_or(1);
  if (beta == 1 || !gemm.input(2)) return no_match("it has no beta other than 1");
  const bool is_folded = torch::is_rewritten_by(gemm, "FuseBatchNormIntoGemm") ||
                         torch::call_head(gemm).target.find("batch_norm") != std::string_view::npos;
  if (!is_folded) return no_match("no batch norm was folded into it");
  return cannot_fix(
             "a batch norm was folded into the bias, and beta={} scales its shift too; the two "
             "parts cannot be told apart any more",
             beta)
      .hint("export with onnxscript 0.7.2 or later, or with optimize=False");
}

}  // namespace

Rule rule() {
  return {.name = "gemm-beta-folded",
          .summary = "A batch norm was folded into a Gemm whose beta is not 1",
          .evidence = Evidence::recorded_call,
          .ops = {"Gemm"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::gemm_beta_folded
