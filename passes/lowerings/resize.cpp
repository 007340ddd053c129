// Resize. Along an axis of fixed size, each result is a weighted sum of a few known pixels.

#include "passes/lowerings/resize.h"

#include <map>

#include "lib/graph/model.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// For each result along an axis, the pixel that it takes. PyTorch multiplies in float32.
Ints nearest_sources(Node resize, std::int64_t axis) {
  const auto size = resize.input(0).dim(axis).value_or(0);
  const auto count = resize.output().dim(axis).value_or(0);
  if (std::min(size, count) <= 0 || std::max(size, count) > max_table_size) return {};
  const bool is_pytorch = resize.graph().model().producer_name() == "pytorch";
  const float step = static_cast<float>(size) / static_cast<float>(count);
  Ints sources = counting(0, count);
  for (auto& i : sources) {
    i = is_pytorch ? static_cast<std::int64_t>(static_cast<float>(i) * step) : i * size / count;
    i = std::min(i, size - 1);
  }
  return sources;
}

bool is_misplaced_along(Node resize, std::int64_t axis) {
  const Ints sources = nearest_sources(resize, axis);
  const auto size = resize.input(0).dim(axis).value_or(1);
  const float scale = static_cast<float>(sources.size()) / static_cast<float>(size);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const auto taken = static_cast<std::int64_t>(static_cast<float>(i) / scale);
    if (std::min(taken, size - 1) != sources[i]) return true;
  }
  return false;
}

bool has_sizes(Node resize) { return resize.input(3) && resize.input(3).static_shape() != Ints{0}; }

/// For each axis of the input. It is NaN where it is not known.
std::vector<double> scales_of(Node resize) {
  const Shape from = resize.input(0).type().shape.value_or(Shape{});
  const Shape to = resize.output().type().shape.value_or(Shape(from.size()));
  const auto rank = std::ssize(from);
  const Ints axes = resize.ints_attr("axes").value_or(counting(0, rank));
  // Opset 10 has no roi.
  const Value given = resize.input(resize.input_count() == 2 ? 1 : 2);
  const auto listed = given.constant().value_or(Tensor{}).reals;
  std::vector<double> scales(from.size(), 1);
  for (std::size_t i = 0; i < axes.size() && to.size() == from.size(); ++i) {
    if (axes[i] < -rank || axes[i] >= rank) continue;
    const auto axis = static_cast<std::size_t>((axes[i] + rank) % rank);
    if (!has_sizes(resize) && i < listed.size()) {
      scales[axis] = listed[i];
    } else if (!same_dim(from[axis], to[axis])) {
      const bool is_known = from[axis].size > 0 && to[axis].size && has_sizes(resize);
      scales[axis] = is_known ? static_cast<float>(to[axis].size.value_or(0)) /
                                    static_cast<float>(from[axis].size.value_or(1))
                              : std::numeric_limits<double>::quiet_NaN();
    }
  }
  return scales;
}

/// One axis that is resized.
struct Line {
  std::int64_t axis = 0;
  std::int64_t size = 0;
  std::int64_t count = 0;
  float scale = 1;
  /// The part of the input that it covers, from 0 to 1.
  float start = 0;
  float end = 1;
};

Ints resized_axes(const Site& s) {
  Ints axes = s.get("axes", counting(0, s.rank()));
  for (auto& axis : axes) axis = s.axis(axis);
  return axes;
}

bool crops(const Site& s) {
  return s.text("coordinate_transformation_mode") == "tf_crop_and_resize";
}

/// The one scale of all the axes, if the aspect ratio is kept.
std::optional<float> common_scale(const Site& s, const Ints& axes) {
  const std::string policy = s.get<std::string>("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || !has_sizes(s.node)) return std::nullopt;
  const Ints sizes = s.list("sizes");
  require(sizes.size() == axes.size() && !axes.empty(), "its sizes do not fit its axes");
  std::vector<float> ratios;
  for (std::size_t i = 0; i < axes.size(); ++i)
    ratios.push_back(static_cast<float>(sizes[i]) / static_cast<float>(s.size(axes[i])));
  return policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
}

std::vector<Line> lines_of(const Site& s) {
  require(s.version() >= 11, "its coordinates are not defined before opset 11");
  const Ints axes = resized_axes(s);
  const auto scales = scales_of(s.node);
  const auto common = common_scale(s, axes);
  const auto roi =
      crops(s) ? s.input(1)->constant().value_or(Tensor{}).reals : std::vector<double>{};
  require(!crops(s) || roi.size() == 2 * axes.size(), "its region is only known at run time");
  require(std::ssize(scales) == s.rank() && (has_sizes(s.node) || s.input(2)->constant()),
          "its scales are only known at run time");
  std::vector<Line> lines;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Line line{.axis = axes[i], .scale = common.value_or(scales[static_cast<std::size_t>(axes[i])])};
    if (crops(s)) {
      line.start = static_cast<float>(roi[i]);
      line.end = static_cast<float>(roi[i + axes.size()]);
    }
    if (line.scale == 1 && line.start == 0 && line.end == 1) continue;
    line.count = s.node.output().dim(line.axis).value_or(0);
    require(line.count > 0 && line.count <= max_table_size, "the size of its result is not fixed");
    line.size = s.size(line.axis);
    lines.push_back(line);
  }
  return lines;
}

/// Where an element of the result lies in the input. Runtimes compute this in float32.
float source_position(const std::string& mode, const Line& line, std::int64_t i) {
  const auto index = static_cast<float>(i);
  const auto size = static_cast<float>(line.size);
  const auto count = static_cast<float>(line.count);
  const float centred = ((index + 0.5F) / line.scale) - 0.5F;
  if (mode == "half_pixel") return centred;
  if (mode == "asymmetric") return index / line.scale;
  if (mode == "pytorch_half_pixel") return count > 1 ? centred : 0;
  if (mode == "align_corners") return count > 1 ? index * (size - 1) / (count - 1) : 0;
  if (mode == "tf_half_pixel_for_nn") return (index + 0.5F) / line.scale;
  if (mode == "half_pixel_symmetric")
    return (size / 2 * (1 - (count / (line.scale * size)))) + ((index + 0.5F) / line.scale) - 0.5F;
  require(mode == "tf_crop_and_resize", "its coordinates are " + mode);
  if (count == 1) return 0.5F * (line.start + line.end) * (size - 1);
  return (line.start * (size - 1)) + (index * (line.end - line.start) * (size - 1) / (count - 1));
}

Expr nearest(const Site& s, Expr value, const Line& line, const std::vector<float>& positions) {
  const std::string mode = s.text("nearest_mode");
  Ints indices;
  for (const float at : positions) {
    const float whole = mode == "floor"               ? std::floor(at)
                        : mode == "ceil"              ? std::ceil(at)
                        : mode == "round_prefer_ceil" ? std::floor(at + 0.5F)
                                                      : std::ceil(at - 0.5F);
    indices.push_back(
        static_cast<std::int64_t>(std::clamp(whole, 0.0F, static_cast<float>(line.size - 1))));
  }
  return Gather(value, indices, line.axis);
}

/// The pixels around a position, each with its weight. A pixel beyond the edge is the one at the
/// edge. Antialiasing widens the filter.
std::map<std::int64_t, double> filter_at(const Site& s, const Line& line, double position) {
  const bool is_cubic = s.text("mode") == "cubic";
  const double a = s.real("cubic_coeff_a");
  const double narrowing = s.integer("antialias") != 0 ? std::min(line.scale, 1.0F) : 1;
  const double reach = (is_cubic ? 2 : 1) / narrowing;
  require(std::abs(position) + reach < 4 * max_table_size &&
              reach * static_cast<double>(line.count) <= max_table_size,
          "its filter is very large");
  const bool excludes_outside = s.integer("exclude_outside") != 0;
  std::map<std::int64_t, double> weights;
  double total = 0;
  for (const auto pixel : counting(std::llround(std::floor(position - reach)) + 1,
                                   std::llround(std::ceil(position + reach)))) {
    const double d = std::abs(static_cast<double>(pixel) - position) * narrowing;
    const double weight = !is_cubic ? 1 - d
                          : d < 1   ? ((((a + 2) * d) - (a + 3)) * d * d) + 1
                                    : a * (((((d - 5) * d) + 8) * d) - 4);
    const auto inside = std::clamp<std::int64_t>(pixel, 0, line.size - 1);
    if (excludes_outside && inside != pixel) continue;
    weights[inside] += weight;
    total += weight;
  }
  if (total == 0) return {{position < 0 ? 0 : line.size - 1, 1}};
  for (auto& [pixel, weight] : weights) weight /= total;
  return weights;
}

Expr interpolated(const Site& s, Expr value, const Line& line,
                  const std::vector<float>& positions) {
  std::vector<std::map<std::int64_t, double>> filters;
  std::size_t width = 0;
  for (const float position : positions)
    width = std::max(width, filters.emplace_back(filter_at(s, line, position)).size());
  Expr sum(s.b, {});
  while (width-- > 0) {
    Ints pixels;
    std::vector<double> weights;
    for (auto& filter : filters) {
      const auto first = filter.begin();
      pixels.push_back(first->first);
      weights.push_back(std::exchange(first->second, 0));
      if (filter.size() > 1) filter.erase(first);
    }
    const Expr term =
        Gather(value, pixels, line.axis) *
        along(s.b, Tensor::of_reals(value->dtype(), {}, weights), line.axis, s.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

/// Resizes one axis after the other.
Expr resampled(const Site& s, Expr result, decltype(nearest) along_axis) {
  const std::string mode = s.text("coordinate_transformation_mode");
  Values masks;
  for (const Line& line : lines_of(s)) {
    std::vector<float> positions;
    Ints is_inside;
    for (const auto i : counting(0, line.count)) {
      const float at = positions.emplace_back(source_position(mode, line, i));
      require(std::isfinite(at), "its scale or its region is no number");
      is_inside.push_back(at >= 0 && at <= static_cast<float>(line.size - 1) ? 1 : 0);
    }
    result = along_axis(s, result, line, positions);
    if (crops(s) && std::ranges::count(is_inside, 0) > 0)
      masks.push_back(
          along(s.b, Tensor::of_ints(DType::boolean, {}, is_inside), line.axis, s.rank()));
  }
  for (const Value mask : masks) result = Where(mask, result, s.real("extrapolation_value"));
  return result.to(s.dtype());
}

Attrs attributes_but_axes(const Site& s) {
  Attrs attrs = s.attributes();
  std::erase_if(attrs, [](const Attr& one) { return one.name == "axes"; });
  return attrs;
}

}  // namespace

bool is_misplaced_by_rounding(Node resize) {
  return has_sizes(resize) && resize.string_attr("mode").value_or("nearest") == "nearest" &&
         resize.string_attr("nearest_mode") == "floor" &&
         resize.string_attr("coordinate_transformation_mode") == "asymmetric" &&
         resize.string_attr("keep_aspect_ratio_policy").value_or("stretch") == "stretch" &&
         std::ranges::any_of(counting(0, resize.input(0).rank().value_or(0)),
                             [&](auto axis) { return is_misplaced_along(resize, axis); });
}

Results resize_by_meant_pixels(Site& s) {
  require_form(is_misplaced_by_rounding(s.node), "rounding misplaces none of its pixels");
  Expr result = s.x;
  bool is_complete = true;
  for (const auto axis : counting(0, s.rank())) {
    const Ints sources = nearest_sources(s.node, axis);
    is_complete &= !sources.empty();
    if (!sources.empty() && std::ssize(sources) != s.size(axis))
      result = Gather(result, sources, axis);
  }
  // The axes of dynamic size are left to the operator.
  return is_complete ? result : s.b.copy(s.node, {result});
}

bool may_scale_by_fraction(Node resize) {
  const auto scales = scales_of(resize);
  return scales.empty() ||
         std::ranges::any_of(scales, [](double scale) { return scale != std::floor(scale); });
}

bool resizes_batch_or_channels(Node resize) {
  const auto scales = scales_of(resize);
  const auto changes = [](double scale) { return scale != 1 && !std::isnan(scale); };
  return scales.size() > 2 && (changes(scales[0]) || changes(scales[1]));
}

Results resize_on_all_axes(Site& s) {
  require_form(s.node.has_attr("axes"), "it names no axes");
  const Ints axes = resized_axes(s);
  require(!crops(s) && !common_scale(s, axes), "it crops, or keeps the aspect ratio");
  const bool by_sizes = has_sizes(s.node);
  const Expr given = s.input(by_sizes ? 3 : 2);
  const auto known = given->constant();
  require(by_sizes || (known && known->size() == axes.size()),
          "its scales are only known at run time");
  Values sizes;
  std::vector<double> scales;
  for (const auto axis : counting(0, s.rank())) {
    const auto at = std::ranges::find(axes, axis) - axes.begin();
    const bool is_named = at < std::ssize(axes);
    if (by_sizes)
      sizes.push_back(is_named ? folded(s.b, Gather(given, Ints{at})) : s.x.size(axis));
    else
      scales.push_back(is_named ? known->real(static_cast<std::size_t>(at)) : 1);
  }
  const Values inputs =
      by_sizes
          ? Values{s.x, {}, {}, folded(s.b, s.b.concat(sizes))}
          : Values{s.x, {}, s.b.constant(Tensor::of_reals(DType::float32, {s.rank()}, scales))};
  return s.b.copy_as(s.node, "Resize", inputs, attributes_but_axes(s)).output();
}

// The pixel whose centre is nearest is then the one that the result lies in.
Results resize_by_repeating(Site& s) {
  const std::string coordinates = s.text("coordinate_transformation_mode");
  require_form(s.text("mode") == "nearest" && s.text("nearest_mode").starts_with("round") &&
                   coordinates.find("half_pixel") != std::string::npos &&
                   !coordinates.starts_with("tf") && !may_scale_by_fraction(s.node),
               "it does not repeat each pixel");
  return s.b.copy(s.node, s.inputs(),
                  {{"coordinate_transformation_mode", std::string("asymmetric")},
                   {"nearest_mode", std::string("floor")}});
}

Results resize_as_image(Site& s) {
  require_form(s.rank() == 3 && s.version() >= 11 && !s.node.has_attr("axes") && !crops(s) &&
                   !common_scale(s, resized_axes(s)),
               "its input is no sequence");
  Values inputs = s.inputs();
  inputs.front() = s.x.unsqueeze({2});
  if (has_sizes(s.node)) {
    const Expr sizes = s.input(3);
    inputs[3] =
        folded(s.b, s.b.concat({Gather(sizes, Ints{0, 1}), s.ints({1}), Gather(sizes, Ints{2})}));
  } else {
    auto scales = s.input(2)->constant().value_or(Tensor{}).reals;
    require(scales.size() == 3, "its scales are only known at run time");
    scales.insert(scales.begin() + 2, 1);
    inputs[2] = s.b.constant(Tensor::of_reals(DType::float32, {4}, scales));
  }
  return s.b.squeeze(s.b.copy(s.node, inputs), {2});
}

Results resize_nearest(Site& s) {
  require_form(s.text("mode") == "nearest", "it is not nearest");
  require_form(!is_misplaced_by_rounding(s.node), "rounding would misplace its pixels");
  return resampled(s, s.x, nearest);
}

Results resize_filtered(Site& s) {
  require_form(s.text("mode") != "nearest" && is_float(s.dtype()),
               "it does not interpolate floats");
  return resampled(s, s.wide(), interpolated);
}

}  // namespace onnx_fix::passes::lowerings
