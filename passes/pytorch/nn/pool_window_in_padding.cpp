// With ceil_mode, PyTorch and ONNX Runtime drop a last window that would start in the padding.
// Before opset 22 ONNX's shape inference counts it, so shapes are folded to the wrong size.
//   Pool<ceil_mode=1, pads>(x)  ->  Pool<ceil_mode=1, only the pads that the last window covers>(x)

#include "passes/rule.h"

#include "passes/support/pool_windows.h"

namespace onnx_fix::passes::pool_window_in_padding {
namespace {

using calls::are_plausible;

constexpr std::string_view name = "pool-window-in-padding";
constexpr int first_opset_that_drops = 22;
constexpr std::int64_t first_spatial_axis = 2;

Outcome repair(Node pool, Rewriter& rw) {
  if (pool.int_attr("ceil_mode") != 1 || rw.opset() >= first_opset_that_drops)
    return no_match("it has no ceil_mode, or the opset drops such a window");
  if (pool.string_attr("auto_pad").value_or("NOTSET") != "NOTSET")
    return no_match("it has auto_pad");
  // A pin must keep what the runtime computed, whoever wrote the model.
  const bool is_pinned = !rw.settings().pinned_sizes.empty() || !rw.settings().shapes.empty();
  if ((!torch::is_exported(pool) && !is_pinned) || pool.built_by(name))
    return no_match("PyTorch did not export it, or it has been repaired");
  const Ints kernel = pool.ints_attr("kernel_shape").value_or(Ints{});
  const std::size_t n = kernel.size();
  const Ints strides = pool.ints_attr("strides").value_or(Ints(n, 1));
  const Ints dilations = pool.ints_attr("dilations").value_or(Ints(n, 1));
  Ints pads = pool.ints_attr("pads").value_or(Ints(2 * n, 0));
  if (!are_plausible(kernel, n, 1) || !are_plausible(strides, n, 1) ||
      !are_plausible(dilations, n, 1) || !are_plausible(pads, 2 * n, 0)) {
    return no_match("its attributes are not valid");
  }

  bool found = false;
  Ints cut_axes;
  Ints cut_sizes;
  for (std::size_t i = 0; i < n; ++i) {
    const std::int64_t axis = first_spatial_axis + static_cast<std::int64_t>(i);
    const auto size = pool.input(0).dim(axis);
    const auto counted = pool.output().dim(axis);
    if (!size || !counted || *counted < 2) continue;
    const std::int64_t padding_start = pads[i] + *size;
    if ((*counted - 1) * strides[i] < padding_start) continue;

    // Keep only the padding that the last real window covers.
    found = true;
    const std::int64_t windows = *counted - 1;
    const std::int64_t end = ((windows - 1) * strides[i]) + ((kernel[i] - 1) * dilations[i]) + 1;
    pads[n + i] = std::max<std::int64_t>(end - padding_start, 0);
    if (end < padding_start) {  // no pads can drop the extra window, so slice it off
      cut_axes.push_back(axis);
      cut_sizes.push_back(windows);
    }
  }
  if (!found) return no_match("no window starts in the padding");

  const Node trimmed = rw.copy(pool, {pool.input(0)}, {{"pads", pads}}).producer();
  for (std::size_t i = 0; i < pool.outputs().size(); ++i) {
    if (!pool.output(i)) continue;
    Value result = trimmed.output(i);
    if (!cut_axes.empty()) {
      result = rw.slice(result, rw.ints(Ints(cut_axes.size(), 0)), rw.ints(cut_sizes), cut_axes);
    }
    rw.replace(pool.output(i), result);
  }
  return fixed(
      "at opset {} its shape counts a window that starts in the padding, which PyTorch drops",
      rw.opset());
}

}  // namespace

Rule rule() {
  return {.name = name,
          .summary = "The shape of a ceil_mode pool counts a window that PyTorch drops",
          .ops = {"AveragePool", "LpPool", "MaxPool"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::pool_window_in_padding
