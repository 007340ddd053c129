// SpaceToDepth orders its output by position in the block and then by channel, and PyTorch by
// channel first.
//   SpaceToDepth(x)  ->  Reshape(Transpose(Reshape(SpaceToDepth(x))))

#include "passes/rule.h"

namespace onnx_fix::passes::pixel_unshuffle_order {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  const auto site = torch::CallSite::of(node, "aten.pixel_unshuffle");
  if (!site) return no_match("not a pixel_unshuffle call");
  if (site->find("Transpose") || site->find("Gather") || node.has_attr("mode"))
    return no_match("the call puts the channels in order");
  const Value x = node.input(0);
  const Value y = node.output();
  const std::int64_t block = node.int_attr("blocksize").value_or(1);
  if (block <= 1 || x.dim(1) == 1)
    return no_match("the two orders are the same for one channel or a block of 1");
  if (site->is_patched())
    return calls::possibly_patched("the channels are in SpaceToDepth's order");

  const Value split =
      rw.concat({rw.dim(y, 0), rw.ints({block, block}), rw.dim(x, 1), rw.dim(y, 2), rw.dim(y, 3)});
  const Value swapped =
      rw.op("Transpose", {rw.reshape(y, split)}, {{"perm", Ints{0, 3, 1, 2, 4, 5}}});
  rw.replace(y, rw.reshape(swapped, rw.shape(y)));
  return fixed("the channels came out in SpaceToDepth's order, which is not PyTorch's");
}

}  // namespace

Rule rule() {
  return {.name = "pixel-unshuffle-order",
          .summary = "pixel_unshuffle returns its channels in the wrong order",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"SpaceToDepth"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::pixel_unshuffle_order
