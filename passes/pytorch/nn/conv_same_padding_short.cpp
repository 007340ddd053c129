// onnxscript's optimizer turns auto_pad=SAME into pads, and forgets the dilation as it does so.
//   Conv<dilations=d, pads=k - 1 in all>(x, w)
//     ->  Conv<dilations=d, pads=d * (k - 1) in all>(x, w)

#include "passes/rule.h"

#include "passes/support/pool_windows.h"

namespace onnx_fix::passes::conv_same_padding_short {
namespace {

using calls::are_plausible;

/// The padding, both ends together, with which an axis has ceil(size / stride) windows.
std::int64_t same_padding(std::int64_t size, std::int64_t span, std::int64_t stride) {
  const std::int64_t windows = (size + stride - 1) / stride;
  return std::max<std::int64_t>(((windows - 1) * stride) + span - size, 0);
}

/// The size that the file declares for a spatial axis of the result.
std::optional<std::int64_t> declared_size(Value value, std::size_t axis) {
  const auto declared = value.declared_type();
  if (!declared || !declared->shape || axis >= declared->shape->size()) return std::nullopt;
  return (*declared->shape)[axis].size;
}

Outcome repair(Node conv, Rewriter& rw) {
  const Ints dilations = conv.ints_attr("dilations").value_or(Ints{});
  const std::size_t n = dilations.size();
  if (dilations == Ints(n, 1)) return no_match("it has no dilation");
  const Ints kernel = conv.ints_attr("kernel_shape").value_or(Ints{});
  const Ints strides = conv.ints_attr("strides").value_or(Ints(n, 1));
  const Ints before = conv.ints_attr("pads").value_or(Ints(2 * n, 0));
  if (conv.string_attr("auto_pad").value_or("NOTSET") != "NOTSET" ||
      !are_plausible(dilations, n, 1) || !are_plausible(kernel, n, 1) ||
      !are_plausible(strides, n, 1) || !are_plausible(before, 2 * n, 0))
    return no_match("it has auto_pad, or attributes that are not valid");

  Ints pads = before;
  // Declared shapes are no evidence once someone has changed the size of the input.
  const auto declared_input = conv.input(0).declared_type();
  bool is_declared = torch::is_exported(conv) &&
                     !(declared_input && contradicts(*declared_input, conv.input(0).type()));
  bool has_only_same_pads = before != Ints(2 * n, 0);  // all zeros may come from auto_pad=VALID
  bool is_lower = false;
  for (std::size_t i = 0; i < n; ++i) is_lower = is_lower || before[i] > before[n + i];
  for (std::size_t i = 0; i < n; ++i) {
    const auto size = conv.input(0).dim(static_cast<std::int64_t>(i) + 2);
    if (!size || !are_plausible({*size}, 1, 1))
      return no_match("the optimizer sets pads only for a static size");
    const std::int64_t span = ((kernel[i] - 1) * dilations[i]) + 1;
    const std::int64_t written = same_padding(*size, kernel[i], strides[i]);
    const std::int64_t needed = same_padding(*size, span, strides[i]);
    // The optimizer may then have added the pads of a Pad node before this one.
    const std::int64_t fused = before[i] + before[n + i] - written;
    if (fused < 0 ||
        (fused > 0 && (strides[i] != 1 || !torch::is_rewritten_by(conv, "FuseConvPad"))))
      return no_match("its pads are not those of SAME without the dilation");
    const auto at_start = [&](std::int64_t total) {
      return is_lower && fused == 0 ? total - (total / 2) : total / 2;
    };
    pads[i] += at_start(needed) - at_start(written);
    pads[n + i] = fused + needed - pads[i];
    has_only_same_pads = has_only_same_pads && fused == 0;
    const std::int64_t windows = ((*size + fused + needed - span) / strides[i]) + 1;
    is_declared = is_declared && declared_size(conv.output(), i + 2) == windows;
  }
  if (pads == before) return no_match("the dilation does not change its pads");
  const bool is_marked = has_only_same_pads && torch::is_rewritten_by(conv, "NormalizePadFormat");
  const bool is_proven_by_shape =
      is_declared && contradicts(*conv.output().declared_type(), conv.output().type());
  if (!is_marked && !is_proven_by_shape) return no_match("nothing shows that it had auto_pad=SAME");

  rw.set_attr(conv, "pads", pads);
  return fixed(
      "an optimizer computed the pads of padding=\"same\" without the dilation, so the result is "
      "too small");
}

}  // namespace

Rule rule() {
  return {.name = "conv-same-padding-short",
          .summary = "A dilated convolution with padding=\"same\" has too little padding",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"Conv", "ConvInteger"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::conv_same_padding_short
