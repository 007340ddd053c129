// An optimizer folded a Pad that crops into the convolution.
//   Conv<pads=[-1, 2]>(x, w)  ->  Conv<pads=[0, 2]>(Slice(x, 1, end), w)

#include "passes/rule.h"

namespace onnx_fix::passes::conv_pads_negative {
namespace {

Outcome repair(Node conv, Rewriter& rw) {
  Ints pads = conv.ints_attr("pads").value_or(Ints{});
  constexpr auto longest = std::numeric_limits<std::int64_t>::max();
  if (!conv.is("Conv") || pads.empty() || pads.size() % 2 != 0)
    return no_match("it has no list of pads");
  const auto lowest = std::ranges::min(pads);
  // Slice takes its bounds as inputs from opset 10.
  if (lowest >= 0 || lowest < -longest || rw.opset() < 10)
    return no_match("no pad is negative, or the opset is below 10");

  const std::size_t spatial = pads.size() / 2;
  Ints starts;
  Ints ends;
  Ints axes;
  for (std::size_t i = 0; i < spatial; ++i) {
    starts.push_back(std::max<std::int64_t>(-pads[i], 0));
    ends.push_back(pads[spatial + i] < 0 ? pads[spatial + i] : longest);
    axes.push_back(static_cast<std::int64_t>(i) + 2);
  }
  for (auto& pad : pads) pad = std::max<std::int64_t>(pad, 0);
  const Value first = rw.ints(starts);
  rw.set_input(conv, 0, rw.slice(conv.input(0), first, rw.ints(ends), axes));
  rw.set_attr(conv, "pads", pads);
  return fixed("a pad of {} crops the input, which only Pad and Slice may do", lowest);
}

}  // namespace

Rule rule() {
  return {.name = "conv-pads-negative",
          .summary = "A convolution crops its input with negative pads",
          .ops = {"Conv"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::conv_pads_negative
