// PyTorch gates the hidden state after the linear layer. ONNX's default gates it before.
//   GRU(...)  ->  GRU<linear_before_reset=1>(...)

#include "passes/rule.h"

namespace onnx_fix::passes::gru_reset_order {
namespace {

Outcome repair(Node gru, Rewriter& rw) {
  if (!torch::call_head(gru).is("aten.gru")) return no_match("not a gru call");
  if (gru.int_attr("linear_before_reset").value_or(0) != 0)
    return no_match("it has linear_before_reset");
  if (rw.opset() < 3) {
    return cannot_fix("the reset gate comes before the linear layer, and its repair needs opset 3")
        .hint("export the model again at a later opset");
  }
  rw.set_attr(gru, "linear_before_reset", std::int64_t{1});
  return fixed("the reset gate came before the linear layer, where PyTorch has it after");
}

}  // namespace

Rule rule() {
  return {.name = "gru-reset-order",
          .summary = "A GRU applies its reset gate before the linear layer instead of after it",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"GRU"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::gru_reset_order
