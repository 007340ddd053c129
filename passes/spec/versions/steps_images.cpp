#include <algorithm>
#include <vector>

#include "passes/spec/versions/steps.h"
#include "passes/support/pool_windows.h"

namespace onnx_fix::passes::versions {
namespace {

Value no_floats(Builder& rw) { return rw.constant(Tensor::of_reals(DType::float32, {0}, {})); }

std::string coordinates_of(const Draft& draft) {
  return draft.get_string("coordinate_transformation_mode", "half_pixel");
}

void rename_mode(Draft& draft, const std::string& from, const std::string& to) {
  if (draft.get_string("mode", "") == from) draft.set_attr("mode", to);
}

/// How far ceil_mode can push the last window along one axis.
struct LastWindow {
  std::int64_t past_padding = 0;
  bool starts_in_padding = false;
};

std::vector<LastWindow> last_windows(const Draft& draft) {
  if (draft.get_int("ceil_mode", 0) == 0) return {};
  const Ints kernel = draft.get("kernel_shape", Ints{});
  const auto axes = kernel.size();
  const Ints strides = draft.get("strides", Ints(axes, 1));
  const Ints dilations = draft.get("dilations", Ints(axes, 1));
  const Ints pads = draft.get("pads", Ints(2 * axes, 0));
  require(calls::are_plausible(kernel, axes, 1) && calls::are_plausible(strides, axes, 1) &&
              calls::are_plausible(dilations, axes, 1) && calls::are_plausible(pads, 2 * axes, 0),
          "its window is malformed");

  std::vector<LastWindow> windows;
  for (std::size_t i = 0; i < axes; ++i) {
    const auto width = ((kernel[i] - 1) * dilations[i]) + 1;
    auto past = strides[i] - 1;
    if (const auto size = draft.node().input(0).dim(static_cast<std::int64_t>(i) + 2)) {
      const auto rest = ((*size % strides[i]) + pads[i] + pads[i + axes] - width) % strides[i];
      past = (strides[i] - rest) % strides[i];
    }
    windows.push_back({past, past + pads[i + axes] >= width});
  }
  return windows;
}

/// Whether SAME padding may come out negative, as it can where a stride is longer than the window.
bool may_need_negative_padding(const Draft& draft) {
  if (!draft.get_string("auto_pad", "").starts_with("SAME")) return false;
  const Ints kernel = draft.get("kernel_shape", Ints{});
  const Ints strides = draft.get("strides", Ints{});
  for (std::size_t i = 0; i < std::min(kernel.size(), strides.size()); ++i) {
    if (strides[i] < 1) continue;
    const auto size = draft.node().input(0).dim(static_cast<std::int64_t>(i) + 2);
    const auto left_for_last_window = size ? ((*size - 1) % strides[i]) + 1 : strides[i];
    if (left_for_last_window > kernel[i]) return true;
  }
  return false;
}

}  // namespace

void upsample_to_resize(Draft& draft) {
  Builder& rw = draft.rw();
  Value scales = draft.input(1);
  if (!scales) {
    const auto given = draft.get("scales", std::vector<float>{});
    scales = rw.constant(
        Tensor::of_reals(DType::float32, {std::ssize(given)}, {given.begin(), given.end()}));
  }
  const Value roi = rw.opset() < 13 ? no_floats(rw) : Value{};
  draft.replace_with({rw.op("Resize", {draft.input(0), roi, scales},
                            {{"coordinate_transformation_mode", "asymmetric"},
                             {"mode", draft.get_string("mode", "nearest")},
                             {"nearest_mode", "floor"}})});
}

// Opset 10 leaves the rounding open. ONNX Runtime rounds down to enlarge and up to shrink.
void resize_state_coordinates(Draft& draft) {
  if (draft.get_string("mode", "nearest") == "nearest") {
    const auto scales = draft.node().input(1).constant();
    require(scales.has_value(), "its rounding depends on scales that are only known at run time");
    const bool shrinks = std::ranges::any_of(scales->reals, [](double s) { return s < 1; });
    const bool grows = std::ranges::any_of(scales->reals, [](double s) { return s > 1; });
    require(!shrinks || !grows, "it rounds up on one axis and down on another");
    draft.set_attr("nearest_mode", shrinks ? "ceil" : "floor");
  }
  draft.set_attr("coordinate_transformation_mode", "asymmetric");
  draft.set_input(2, draft.input(1));
  draft.set_input(1, no_floats(draft.rw()));
}

void resize_omit_empty(Draft& draft) {
  require(coordinates_of(draft) != "tf_half_pixel_for_nn", "opset 13 removed tf_half_pixel_for_nn");
  if (draft.input(1).static_shape() == Ints{0}) draft.set_input(1, {});
  // Only one of scales and sizes may be given, and before opset 13 the other was empty.
  if (draft.input(3).static_shape() == Ints{0}) draft.set_input(3, {});
  if (draft.input(3)) {
    require(draft.input(2).static_shape() == Ints{0} || !draft.input(2),
            "it has sizes, and scales that may not be empty");
    draft.set_input(2, {});
  }
}

void resize_fill_empty(Draft& draft) {
  if (!draft.input(1)) draft.set_input(1, no_floats(draft.rw()));
  if (!draft.input(2)) draft.set_input(2, no_floats(draft.rw()));
}

void resize_without_symmetric(Draft& draft) {
  require(coordinates_of(draft) != "half_pixel_symmetric", "half_pixel_symmetric needs opset 19");
}

// The new attribute's default is not what opset 10 did.
void roi_align_state_coordinates(Draft& draft) {
  if (draft.has_attr("coordinate_transformation_mode")) return;
  draft.set_attr("coordinate_transformation_mode", "output_half_pixel");
}

void roi_align_without_coordinates(Draft& draft) {
  require(coordinates_of(draft) == "output_half_pixel", "half_pixel coordinates need opset 16");
  draft.remove_attr("coordinate_transformation_mode");
}

void grid_sample_new_names(Draft& draft) {
  rename_mode(draft, "bilinear", "linear");
  rename_mode(draft, "bicubic", "cubic");
}

void grid_sample_old_names(Draft& draft) {
  require(draft.rank() == 4, "an input that is not 4-D needs opset 20");
  rename_mode(draft, "linear", "bilinear");
  rename_mode(draft, "cubic", "bicubic");
}

// ONNX Runtime counts the part past the padding in the divisor before opset 19, and not from then
// on. It refuses negative padding before opset 19, and from then on moves the windows by it.
void average_pool_with_whole_windows(Draft& draft) {
  if (may_need_negative_padding(draft)) {
    require(!draft.node().input(0).static_shape(),
            "its SAME padding is negative, which ONNX Runtime treats differently before opset 19");
    draft.assume("its SAME padding is never negative");
  }
  if (draft.get_int("count_include_pad", 0) == 0) return;
  if (std::ranges::any_of(last_windows(draft), [](LastWindow w) { return w.past_padding > 0; })) {
    draft.assume("no window reaches past the padding");
  }
}

// Opset 22 skips a window that starts in the padding, and older ones count it.
void pool_without_skipped_window(Draft& draft) {
  require(std::ranges::none_of(last_windows(draft), &LastWindow::starts_in_padding),
          "its last window may start in the padding, which only opset 22 skips");
}

void conv_transpose_with_explicit_pads(Draft& draft) {
  require(!draft.has_attr("output_shape") && !draft.get_string("auto_pad", "").starts_with("SAME"),
          "opset 11 moved computed padding to the other side");
}

// Opset 18 has a scale and a bias for each group, and 21 for each channel.
void group_norm_per_channel(Draft& draft) {
  Builder& rw = draft.rw();
  const auto groups = draft.get_int("num_groups", 0);
  require(groups > 0, "it has no groups");
  const Value repeats = rw.div(rw.dim(draft.input(0), 1), rw.ints({groups}));
  const Value grid = rw.concat({rw.ints({groups}), repeats});
  for (const std::size_t position : {1U, 2U}) {
    const Value column = rw.unsqueeze(draft.input(position), {1});
    draft.set_input(position, rw.flatten(rw.op("Expand", {column, grid})));
  }
  // The new default computes the statistics in float32.
  if (draft.node().input(0).dtype() == DType::float64) {
    draft.set_attr("stash_type", static_cast<std::int64_t>(DType::float64));
  }
}

// The outputs for training have changed in number, type and meaning.
void inference_only(Draft& draft) {
  const Node node = draft.node();
  const bool had_test_mode = node.schema() != nullptr && node.schema()->attribute("is_test");
  // Converters left the flag out. A batch norm with one output is then in test mode by definition.
  require(draft.get_int("is_test", 1) != 0, "it runs in training mode");
  if (had_test_mode && node.is("Dropout") && !node.has_attr("is_test"))
    draft.assume("it is meant for inference, though it lacks is_test");
  draft.remove_attr("is_test");
  if (node.outputs().size() == 1) return;
  require(node.is("Dropout") && !node.output(1).is_used(), "it has outputs for training");
  draft.replace_with({draft.rw().op("Identity", {draft.input(0)})});
}

void batch_norm_without_spatial(Draft& draft) {
  require(draft.get_int("spatial", 1) == 1, "opset 9 removed spatial=0");
  draft.remove_attr("spatial");
}

// From opset 13 ONNX's own inference fails where the default is not spelled out.
void mean_variance_state_axes(Draft& draft) {
  if (!draft.has_attr("axes")) draft.set_attr("axes", Ints{0, 2, 3});
}

}  // namespace onnx_fix::passes::versions
