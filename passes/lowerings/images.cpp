// Resampling and transposed convolution, for fixed spatial sizes.

#include "passes/lowerings/lowerings.h"
#include "passes/lowerings/windows.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// Where each element of a resized axis lies in the input. Runtimes compute this in float32.
std::vector<float> source_positions(const Site& s, std::int64_t size, std::int64_t count,
                                    float scale) {
  const std::string mode = s.text("coordinate_transformation_mode");
  const bool is_centred = mode == "half_pixel" || mode == "pytorch_half_pixel";
  require(is_centred || mode == "asymmetric" || mode == "align_corners",
          "its coordinates are " + mode);
  const auto last = static_cast<float>(size - 1);
  std::vector<float> positions;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto index = static_cast<float>(i);
    float position = is_centred ? ((index + 0.5F) / scale) - 0.5F : index / scale;
    if (mode == "align_corners" && count > 1)
      position = index * last / static_cast<float>(count - 1);
    if (mode == "pytorch_half_pixel" && count == 1) position = 0;
    positions.push_back(std::clamp(position, 0.0F, last));
  }
  return positions;
}

Expr gathered(Expr value, std::int64_t axis, const std::vector<float>& positions,
              float (*round)(float)) {
  Ints indices;
  for (const float position : positions)
    indices.push_back(static_cast<std::int64_t>(round(position)));
  return Gather(value, indices, axis);
}

float round_down(float position) { return std::floor(position); }
float round_up(float position) { return std::ceil(position); }

Expr nearest(const Site& s, Expr value, std::int64_t axis, const std::vector<float>& positions) {
  const std::string mode = s.text("nearest_mode");
  if (mode == "floor" || mode == "ceil")
    return gathered(value, axis, positions, mode == "floor" ? round_down : round_up);
  if (mode == "round_prefer_ceil")
    return gathered(value, axis, positions, [](float at) { return std::floor(at + 0.5F); });
  return gathered(value, axis, positions, [](float at) { return std::ceil(at - 0.5F); });
}

Expr interpolated(const Site& s, Expr value, std::int64_t axis,
                  const std::vector<float>& positions) {
  const auto weighted = [&](bool is_upper) {
    std::vector<double> weights;
    for (const float position : positions) {
      const double fraction = position - std::floor(position);
      weights.push_back(is_upper ? fraction : 1 - fraction);
    }
    return gathered(value, axis, positions, is_upper ? round_up : round_down) *
           along(s.b, Tensor::of_reals(value->dtype(), {}, weights), axis, s.rank());
  };
  return weighted(false) + weighted(true);
}

/// Resizes one axis after the other.
Expr resampled(const Site& s, Expr result, decltype(nearest) along_axis) {
  require(s.version() >= 11, "its coordinates are not defined before opset 11");
  require(s.integer("antialias") == 0 && s.integer("exclude_outside") == 0 &&
              s.get<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch",
          "it filters, or keeps the aspect ratio");
  const Ints axes = s.node.has_attr("axes") ? s.get<Ints>("axes") : counting(0, s.rank());
  const bool has_sizes = s.input(3) && s.input(3)->static_shape() != Ints{0};
  const auto scales =
      has_sizes ? std::vector<double>{} : s.input(2)->constant().value_or(Tensor{}).reals;
  const auto& shape = s.node.output().type().shape;
  require(shape && s.x->type().shape && (has_sizes || scales.size() == axes.size()),
          "its scales are only known at run time");

  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = s.axis(axes[i]);
    const Dim to = shape.value_or(Shape{}).at(static_cast<std::size_t>(axis));
    if (has_sizes
            ? same_dim(to, s.x->type().shape.value_or(Shape{}).at(static_cast<std::size_t>(axis)))
            : scales[i] == 1)
      continue;
    const auto count = to.size.value_or(0);
    require(count > 0 && count <= max_table_size, "the size of its result is not fixed");
    const float scale = has_sizes ? static_cast<float>(count) / static_cast<float>(s.size(axis))
                                  : static_cast<float>(scales[i]);
    result = along_axis(s, result, axis, source_positions(s, s.size(axis), count, scale));
  }
  return result.to(s.dtype());
}

}  // namespace

Results resize_nearest(Site& s) {
  require_form(s.text("mode") == "nearest", "it is not nearest");
  require_form(!is_misplaced_by_rounding(s.node), "rounding would misplace its pixels");
  return resampled(s, s.x, nearest);
}

Results resize_linear(Site& s) {
  require_form(s.text("mode") == "linear" && is_float(s.dtype()), "it is not linear in floats");
  return resampled(s, s.wide(), interpolated);
}

// A convolution with the mirrored kernel, over the input with zeros between its elements.
Results conv_transpose(Site& s) {
  require(!s.node.has_attr("output_shape") && s.text("auto_pad") == "NOTSET",
          "it works out its own padding");
  const Ints shape = s.input(1)->static_shape().value_or(Ints{});
  require(std::ssize(shape) == s.rank() && s.rank() > 2, "the shape of its kernel is not fixed");
  const auto n = shape.size() - 2;
  const Ints strides = s.get("strides", Ints(n, 1));
  const Ints dilations = s.get("dilations", Ints(n, 1));
  const Ints extra = s.get("output_padding", Ints(n, 0));
  const Ints pads = s.get("pads", Ints(2 * n, 0));
  const auto groups = s.integer("group", 1);
  require(strides.size() == n && dilations.size() == n && extra.size() == n &&
              pads.size() == 2 * n && groups > 0,
          "its window is malformed");

  Expr x = s.x;
  Expr kernel = s.input(1);
  for (std::size_t i = 0; i < n; ++i) {
    const auto axis = static_cast<std::int64_t>(i) + 2;
    const auto [least, most] =
        std::minmax({strides[i] - 1, dilations[i], extra[i], pads[i], pads[i + n], shape[i + 2]});
    require(least >= 0 && most <= max_table_size && s.size(axis) * strides[i] <= max_table_size &&
                dilations[i] * shape[i + 2] <= max_table_size,
            "its window is malformed");
    const auto reach = dilations[i] * (shape[i + 2] - 1);
    const auto length = ((s.size(axis) - 1) * strides[i]) + 1;
    Ints sources;
    Ints is_element;
    for (const auto position : counting(pads[i] - reach, length + reach - pads[i + n] + extra[i])) {
      is_element.push_back(position >= 0 && position < length && position % strides[i] == 0 ? 1
                                                                                            : 0);
      sources.push_back(is_element.back() != 0 ? position / strides[i] : 0);
    }
    const Expr mask = along(s.b, Tensor::of_ints(DType::boolean, {}, is_element), axis, s.rank());
    x = Where(mask, Gather(x, sources, axis), 0);
    Ints mirrored = counting(0, shape[i + 2]);
    std::ranges::reverse(mirrored);
    kernel = Gather(kernel, mirrored, axis);
  }

  // [groups * inputs, outputs, ...] becomes [groups * outputs, inputs, ...].
  Ints swapped = shape;
  swapped[0] = groups * shape[1];
  swapped[1] = shape[0] / groups;
  const Expr grouped = Op("Reshape", {kernel, Ints{groups, swapped[1], shape[1], -1}});
  kernel = Op("Reshape", {Transpose(grouped, {0, 2, 1, 3}), swapped});
  return Op("Conv", {x, kernel, s.input(2)}, {{"dilations", dilations}, {"group", groups}});
}

}  // namespace onnx_fix::passes::lowerings
