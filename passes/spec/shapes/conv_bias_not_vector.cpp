// Without a bias, the exporter gives Conv3d one of zeros with the shape [channels, 2].
//   Conv(x, w, zeros of another rank than 1)  ->  Conv(x, w)

#include "passes/rule.h"

namespace onnx_fix::passes::conv_bias_not_vector {
namespace {

Outcome repair(Node conv, Rewriter& rw) {
  const Value bias = conv.input(2);
  if (conv.schema() == nullptr || bias.rank().value_or(1) == 1)
    return no_match("it has no bias, or its bias is a vector");
  if (calls::behind(calls::behind(bias, "Expand"), "CastLike").uniform() != 0)
    return no_match("its bias is not known to be zero");
  rw.set_input(conv, 2, {});
  return fixed("its bias of zeros is {}, where a vector is needed", bias.type());
}

}  // namespace

Rule rule() {
  return {.name = "conv-bias-not-vector",
          .summary = "A convolution has a bias of zeros that is not a vector",

          .ops = {"Conv", "ConvTranspose"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::conv_bias_not_vector
