// With scale_factor=0.6, 7 pixels become 4. PyTorch still steps by 1/0.6, and the export by 7/4.
//   Resize(x, sizes)  ->  Resize(x, scales)

#include "passes/rule.h"

namespace onnx_fix::passes::resize_scale_ignored {
namespace {

/// The scales that the call records for the spatial axes, after the input, size and align_corners.
std::vector<double> recorded_scales(const torch::Call& call) {
  std::vector<double> scales;
  for (std::size_t position = 3; position < call.args.size(); ++position) {
    const auto scale = call.args[position].number();
    if (!scale || *scale <= 0) return {};
    scales.push_back(*scale);
  }
  return scales;
}

Outcome repair(Node resize, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(resize);
  if (!head.target.starts_with("aten.upsample_") && !head.target.starts_with("aten._upsample_"))
    return no_match("not an interpolate call");
  const auto call = torch::recorded_call(resize);
  if (!call || !resize.input(3)) return no_match("it is not given sizes");
  if (call->arg(2).boolean() != false)
    return no_match("with align_corners PyTorch ignores the scale too");
  std::vector<double> scales = recorded_scales(*call);
  const auto sizes = call->arg(1).ints();
  if (scales.empty() || scales.size() != call->arg(1).items.size())
    return no_match("the call records no scales");

  bool differs = false;
  for (std::size_t k = 0; k < scales.size(); ++k) {
    double& scale = scales[k];
    const auto size = resize.input(0).dim(static_cast<std::int64_t>(k) + 2);
    if (!size || !sizes) {
      differs = differs || scale != std::floor(scale);
      continue;
    }
    const auto from = static_cast<float>(*size);
    const auto to = static_cast<float>((*sizes)[k]);
    if (from == to) scale = 1;  // PyTorch copies such an axis
    differs =
        differs || std::abs(static_cast<double>(from) * scale - static_cast<double>(to)) > 1e-6;
    // Runtimes take the size from a float32 product, which can fall just short.
    auto narrow = static_cast<float>(scale);
    if (from * narrow < to) narrow = std::nextafter(narrow, 2 * narrow);
    if (std::floor(from * narrow) != to) {
      return cannot_fix("the scale {} was ignored, and ONNX cannot pair it with a size of {}",
                        scale, to);
    }
    scale = static_cast<double>(narrow);
  }
  if (!differs) return no_match("the sizes have the same ratio as the scales");

  scales.insert(scales.begin(), {1, 1});
  rw.set_input(resize, 2,
               rw.constant(Tensor::of_reals(DType::float32, {std::ssize(scales)}, scales)));
  rw.set_input(resize, 3, Value{});
  return fixed("scale_factor was ignored: pixels were sampled by the ratio of the rounded sizes");
}

}  // namespace

Rule rule() {
  return {.name = "resize-scale-ignored",
          .summary = "Interpolation samples by the rounded output size instead of scale_factor",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Resize"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::resize_scale_ignored
