// PyTorch's losses take one sample without a batch dimension. ONNX's need scores of [N, C].
//   Loss(scores, label)  ->  Loss(Unsqueeze(scores, 0), Unsqueeze(label, 0))

#include "passes/rule.h"

namespace onnx_fix::passes::loss_input_unbatched {
namespace {

Outcome repair(Node loss, Rewriter& rw) {
  const Value scores = loss.input(0);
  const Value label = loss.input(1);
  if (scores.rank() != 1 || label.rank() != 0 || !is_integer(label.dtype()))
    return no_match("not a vector of scores with a single label");

  const Node batched =
      rw.copy(loss, {rw.unsqueeze(scores, {0}), rw.unsqueeze(label, {0})}).producer();
  const bool reduced = loss.string_attr("reduction") != "none";
  rw.replace(loss.output(), reduced ? batched.output() : rw.squeeze(batched.output(), {0}));
  if (const Value log_prob = loss.output(1)) {
    rw.replace(log_prob, rw.squeeze(batched.output(1), {0}));
  }
  return fixed("the scores have no batch dimension");
}

}  // namespace

Rule rule() {
  return {.name = "loss-input-unbatched",
          .summary = "A loss gets one sample without a batch dimension",
          .ops = {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::loss_input_unbatched
