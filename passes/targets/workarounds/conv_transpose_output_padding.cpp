// A dilated ConvTranspose may have an output_padding as large as its stride. ONNX Runtime then
// works out the wrong input size, and scrambles the result.
//   ConvTranspose<output_padding = p>(x, w, bias)  ->  Pad(ConvTranspose(x, w), p) + bias

#include "passes/rule.h"

namespace onnx_fix::passes::conv_transpose_output_padding {
namespace {

/// Zeros after each spatial axis, and then the bias, which the new positions get too.
Value extend(Value unbiased, const Ints& extra, Value bias, Rewriter& rw) {
  Ints pads(extra.size() + 4, 0);
  pads.insert(pads.end(), extra.begin(), extra.end());
  const Value padded = rw.op("Pad", {unbiased, rw.ints(pads)});
  if (!bias) return padded;
  Ints per_channel(extra.size() + 1, 1);
  per_channel.front() = -1;
  return rw.add(padded, rw.reshape(bias, rw.ints(per_channel)));
}

Outcome repair(Node conv, Rewriter& rw) {
  Ints extra = conv.ints_attr("output_padding").value_or(Ints{});
  const std::size_t n = extra.size();
  const Ints strides = conv.ints_attr("strides").value_or(Ints(n, 1));
  Ints pads = conv.ints_attr("pads").value_or(Ints(2 * n, 0));
  if (strides.size() != n || pads.size() != 2 * n)
    return no_match("its attributes do not fit together");
  if (std::ranges::equal(extra, strides, std::less{}))
    return no_match("its output_padding is below the stride");
  // These two work out the padding themselves.
  if (conv.has_attr("output_shape") ||
      conv.string_attr("auto_pad").value_or("NOTSET") != "NOTSET") {
    return no_match("it works out its own padding");
  }
  if (std::ranges::min(pads) < 0 || std::ranges::min(extra) < 0)
    return no_match("its padding is negative");

  // Output padding first gives back what `pads` cuts from the end.
  for (std::size_t i = 0; i < n; ++i) {
    const std::int64_t given_back = std::min(extra[i], pads[n + i]);
    pads[n + i] -= given_back;
    extra[i] -= given_back;
  }
  if (std::ranges::equal(extra, strides, std::less{})) {
    rw.set_attr(conv, "pads", pads);
    rw.set_attr(conv, "output_padding", extra);
  } else {
    constexpr int first_opset_with_pads_input = 11;
    if (rw.opset() < first_opset_with_pads_input) {
      return cannot_fix("ONNX Runtime is wrong when output_padding reaches the stride")
          .hint("the repair needs --opset 11 or later");
    }
    const Value unbiased = rw.copy(conv, {conv.input(0), conv.input(1), Value{}},
                                   {{"pads", pads}, {"output_padding", Ints(n, 0)}});
    rw.replace(conv.output(), extend(unbiased, extra, conv.input(2), rw));
  }
  return fixed("ONNX Runtime is wrong when output_padding reaches the stride");
}

}  // namespace

Rule rule() {
  return {
      .name = "conv-transpose-output-padding",
      .summary = "ONNX Runtime scrambles a ConvTranspose whose output_padding reaches its stride",
      .evidence = Evidence::runtime,
      .changes_results = true,
      .is_workaround = true,
      .ops = {"ConvTranspose"},
      .on_node = repair};
}

}  // namespace onnx_fix::passes::conv_transpose_output_padding
