// Resampling and transposed convolution, for fixed spatial sizes.

#include <algorithm>
#include <cmath>
#include <vector>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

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

Value gathered(const Site& s, Value value, std::int64_t axis, const std::vector<float>& positions,
               float (*round)(float)) {
  Ints indices;
  for (const float position : positions)
    indices.push_back(static_cast<std::int64_t>(round(position)));
  return s.b.op("Gather", {value, s.b.ints(indices)}, {{"axis", axis}});
}

float round_down(float position) { return std::floor(position); }
float round_up(float position) { return std::ceil(position); }

Value nearest(const Site& s, Value value, std::int64_t axis, const std::vector<float>& positions) {
  const std::string mode = s.text("nearest_mode");
  if (mode == "floor" || mode == "ceil")
    return gathered(s, value, axis, positions, mode == "floor" ? round_down : round_up);
  if (mode == "round_prefer_ceil")
    return gathered(s, value, axis, positions,
                    [](float position) { return std::floor(position + 0.5F); });
  return gathered(s, value, axis, positions,
                  [](float position) { return std::ceil(position - 0.5F); });
}

Value interpolated(const Site& s, Value value, std::int64_t axis,
                   const std::vector<float>& positions) {
  const auto weighted = [&](bool is_upper) {
    std::vector<double> weights;
    for (const float position : positions) {
      const double fraction = position - std::floor(position);
      weights.push_back(is_upper ? fraction : 1 - fraction);
    }
    const Value side = gathered(s, value, axis, positions, is_upper ? round_up : round_down);
    return s.b.mul(
        side, formulas::along(s.b, Tensor::of_reals(value.dtype(), {}, weights), axis, s.rank()));
  };
  return s.b.op("Add", {weighted(false), weighted(true)});
}

}  // namespace

Results resize_by_gather(Site& s) {
  const std::string mode = s.text("mode");
  require(s.version() >= 11 && (mode == "nearest" || (mode == "linear" && is_float(s.dtype()))),
          "it is neither nearest nor linear");
  require(s.integer("antialias") == 0 && s.integer("exclude_outside") == 0 &&
              s.get<std::string>("keep_aspect_ratio_policy", "stretch") == "stretch",
          "it filters, or keeps the aspect ratio");
  const Ints axes = s.node.has_attr("axes") ? s.get<Ints>("axes") : formulas::counting(0, s.rank());
  const bool has_sizes = s.input(3) && s.input(3).static_shape() != Ints{0};
  const auto scales =
      has_sizes ? std::vector<double>{} : s.input(2).constant().value_or(Tensor{}).reals;
  const auto& shape = s.node.output().type().shape;
  require(shape && s.x.type().shape && (has_sizes || scales.size() == axes.size()),
          "its scales are only known at run time");

  Value result = mode == "linear" ? formulas::widened(s.b, s.x) : s.x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto axis = s.axis(axes[i]);
    const Dim to = shape.value_or(Shape{}).at(static_cast<std::size_t>(axis));
    if (has_sizes
            ? same_dim(to, s.x.type().shape.value_or(Shape{}).at(static_cast<std::size_t>(axis)))
            : scales[i] == 1)
      continue;
    const auto count = to.size.value_or(0);
    require(count > 0 && count <= max_table_size, "the size of its result is not fixed");
    const float scale = has_sizes ? static_cast<float>(count) / static_cast<float>(s.size(axis))
                                  : static_cast<float>(scales[i]);
    const auto positions = source_positions(s, s.size(axis), count, scale);
    result = mode == "linear" ? interpolated(s, result, axis, positions)
                              : nearest(s, result, axis, positions);
  }
  return s.b.cast(result, s.dtype());
}

// A convolution with the mirrored kernel, over the input with zeros between its elements.
Results conv_transpose(Site& s) {
  require(!s.node.has_attr("output_shape") && s.text("auto_pad") == "NOTSET",
          "it works out its own padding");
  Builder& b = s.b;
  const Ints shape = s.input(1).static_shape().value_or(Ints{});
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

  Value x = s.x;
  Value kernel = s.input(1);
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
    for (const auto position :
         formulas::counting(pads[i] - reach, length + reach - pads[i + n] + extra[i])) {
      is_element.push_back(position >= 0 && position < length && position % strides[i] == 0 ? 1
                                                                                            : 0);
      sources.push_back(is_element.back() != 0 ? position / strides[i] : 0);
    }
    const Value mask =
        formulas::along(b, Tensor::of_ints(DType::boolean, {}, is_element), axis, s.rank());
    x = b.where(mask, b.op("Gather", {x, b.ints(sources)}, {{"axis", axis}}), s.number(0));
    Ints mirrored = formulas::counting(0, shape[i + 2]);
    std::ranges::reverse(mirrored);
    kernel = b.op("Gather", {kernel, b.ints(mirrored)}, {{"axis", axis}});
  }

  // [groups * inputs, outputs, ...] becomes [groups * outputs, inputs, ...].
  Ints swapped = shape;
  swapped[0] = groups * shape[1];
  swapped[1] = shape[0] / groups;
  const Value grouped = b.op("Reshape", {kernel, b.ints({groups, swapped[1], shape[1], -1})});
  kernel = b.op("Reshape",
                {b.op("Transpose", {grouped}, {{"perm", Ints{0, 2, 1, 3}}}), b.ints(swapped)});
  return b.op("Conv", {x, kernel, s.input(2)}, {{"dilations", dilations}, {"group", groups}});
}

}  // namespace onnx_fix::passes::lowerings
