// ONNX's inference miscounts the result of a few nodes. With dynamic sizes nobody asks it. Once
// they are pinned, ONNX Runtime folds Shape to its count, and plans its memory by it.
//   Resize(x: [10], scales = [0.7]), inferred as [6]  ->  Resize(x, sizes = [7])

#include "passes/rule.h"

#include "passes/sizes/support/declarations.h"

namespace onnx_fix::passes::size_misinferred {
namespace {

using Axes = std::vector<std::size_t>;

/// The miscounted axes are those on which the scale is `length / size` but for its rounding, so
/// giving their lengths changes no coordinate.
Value resize_to_lengths(Node resize, const Axes& wrong, const sizes::Dims& real, Rewriter& rw) {
  const auto given = resize.input(2).constant();
  if (!given || rw.opset() < 11) return {};
  Ints axes(real.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = resize.ints_attr("axes").value_or(axes);
  const auto is_wrong = [&](std::int64_t axis) {
    return std::ranges::count(wrong, sizes::axis_in(axis, real.size())) > 0;
  };
  Tensor others = *given;
  if (others.reals.size() != axes.size()) return {};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (is_wrong(axes[i])) others.reals[i] = 1;
  }
  Value x = resize.input(0);
  if (std::ranges::count(others.reals, 1.0) != std::ssize(axes))
    x = rw.copy(resize, {x, resize.input(1), rw.constant(others)});
  Values lengths;
  for (const std::int64_t axis : axes) {
    const auto length = real[*sizes::axis_in(axis, real.size())].constant();
    lengths.push_back(length ? rw.ints({*length}) : rw.dim(x, axis));
  }
  Attrs attrs;
  if (resize.has_attr("keep_aspect_ratio_policy"))
    attrs = {{"keep_aspect_ratio_policy", std::string("stretch")}};
  const Value no_scales = rw.opset() < 13 ? rw.constant({DType::float32, {0}}) : Value{};
  return rw.copy(resize, {x, resize.input(1), no_scales, rw.concat(lengths)}, attrs);
}

/// SAME takes away what the kernel and `output_padding` add beyond one stride.
bool spell_out_padding(Node conv, Rewriter& rw) {
  const std::string mode = conv.string_attr("auto_pad").value_or("");
  const auto weights = conv.input(1).static_shape();
  if (!mode.starts_with("SAME") || conv.has_attr("output_shape") || !weights || weights->size() < 3)
    return false;
  const std::size_t count = weights->size() - 2;
  const Ints strides = conv.ints_attr("strides").value_or(Ints(count, 1));
  const Ints dilations = conv.ints_attr("dilations").value_or(Ints(count, 1));
  const Ints extra = conv.ints_attr("output_padding").value_or(Ints(count, 0));
  if (strides.size() != count || dilations.size() != count || extra.size() != count) return false;
  Ints pads(2 * count);
  for (std::size_t i = 0; i < count; ++i) {
    const sizes::Size extent = sizes::Size((*weights)[i + 2] - 1) * dilations[i] + 1;
    const std::int64_t total = max(extent + extra[i] - strides[i], 0).constant().value_or(0);
    pads[i] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[count + i] = total - pads[i];
  }
  rw.remove_attr(conv, "auto_pad");
  rw.set_attr(conv, "pads", pads);
  return true;
}

/// ONNX clamps the largest integer to the last entry, so a backward slice to it is inferred as
/// empty.
bool end_at_the_front(Node slice, Rewriter& rw) {
  auto ends = slice.input(2).constant();
  const auto steps = slice.input(4).ints();
  if (!ends || !steps || steps->size() != ends->ints.size()) return false;
  const Tensor before = *ends;
  for (std::size_t i = 0; i < steps->size(); ++i) {
    if ((*steps)[i] < 0 && sizes::is_open_end(ends->ints[i])) ends->ints[i] = -ends->ints[i] - 1;
  }
  if (*ends != before) rw.set_input(slice, 2, rw.constant(*ends));
  return *ends != before;
}

Outcome repair(Node node, Rewriter& rw) {
  if (!pins_sizes(rw.settings())) return no_match("no size is pinned");
  const sizes::Sizes& sizes = sizes::of(node.output());
  const Axes wrong = misinferred_axes(node.output(), sizes);
  if (wrong.empty() || !misinferred_axes(node.input(0), sizes).empty())
    return no_match("ONNX's inference counts its result as runtimes do");
  const sizes::Dims& real = *sizes.dims(node.output());
  const Value resized = node.is("Resize") ? resize_to_lengths(node, wrong, real, rw) : Value{};
  if (resized) rw.replace(node.output(), resized);
  if (!resized && !(node.is("ConvTranspose") && spell_out_padding(node, rw)) &&
      !(node.is("Slice") && end_at_the_front(node, rw)))
    return no_match("it has no form that ONNX's inference counts right");
  return fixed("ONNX's inference gives {} for a result of the shape {}", node.output().type(),
               dims_text(real));
}

}  // namespace

Rule rule() {
  return {.name = "size-misinferred",
          .summary = "ONNX's inference miscounts a result at the pinned sizes",
          .severity = Severity::note,
          .evidence = Evidence::assumption,
          .is_demanded = pins_sizes,
          .ops = {"ConvTranspose", "Resize", "Slice"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::size_misinferred
