// The exporter gives Resize attributes that weight the pixels differently from PyTorch.
//   pytorch_half_pixel for one pixel  ->  half_pixel
//   antialias  ->  antialias, exclude_outside=1 and cubic_coeff_a=-0.5

#include "passes/rule.h"

namespace onnx_fix::passes::resize_weights_differ {
namespace {

/// pytorch_half_pixel takes the first pixel for an output of size 1, and PyTorch the centre.
bool misses_centre(Node resize, const torch::Call& call) {
  if (resize.string_attr("coordinate_transformation_mode") != "pytorch_half_pixel") return false;
  const Ints sizes = call.arg(1).ints().value_or(Ints{});
  for (std::int64_t axis = 2; axis < resize.output().rank().value_or(0); ++axis) {
    if (resize.output().dim(axis) == 1 && resize.input(0).dim(axis) != 1) return true;
  }
  return !resize.output().static_shape() && std::ranges::count(sizes, 1) > 0;
}

Outcome repair(Node resize, Rewriter& rw) {
  const torch::CallHead head = torch::call_head(resize);
  const bool is_smoothed =
      head.is("aten._upsample_bilinear2d_aa") || head.is("aten._upsample_bicubic2d_aa");
  if (!is_smoothed && !head.target.starts_with("aten.upsample_"))
    return no_match("not an interpolate call");
  const auto call = torch::recorded_call(resize);
  if (!call) return no_match("its recorded call cannot be read");

  if (is_smoothed && resize.string_attr("coordinate_transformation_mode") == "align_corners") {
    const auto shape = resize.input(0).static_shape();
    if (shape && shape == resize.output().static_shape())
      return no_match("it does not change the size");
    return cannot_fix(
               "with antialias=True and align_corners=True PyTorch samples at positions that "
               "Resize cannot express")
        .hint("interpolate with align_corners=False");
  }
  std::vector<std::string_view> faults;
  if (misses_centre(resize, *call)) {
    rw.set_attr(resize, "coordinate_transformation_mode", std::string("half_pixel"));
    faults.emplace_back("an output of size 1 took the first pixel and not the centre");
  }
  if (is_smoothed && resize.int_attr("exclude_outside") != 1) {
    rw.set_attr(resize, "exclude_outside", std::int64_t{1});
    faults.emplace_back("antialiasing counted pixels beyond the border");
  }
  if (is_smoothed && resize.string_attr("mode") == "cubic" &&
      resize.float_attr("cubic_coeff_a") != -0.5F) {
    rw.set_attr(resize, "cubic_coeff_a", -0.5F);
    faults.emplace_back("the cubic coefficient was not -0.5");
  }
  return faults.empty() ? no_match("its attributes give PyTorch's weights")
                        : fixed("{}", fmt::join(faults, "; "));
}

}  // namespace

Rule rule() {
  return {.name = "resize-weights-differ",
          .summary = "Interpolation weights the pixels differently from PyTorch",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Resize"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::resize_weights_differ
