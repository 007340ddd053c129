// GridSample and RoiAlign, which read an image at positions that the data give.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// One pixel along an axis for each position: its index as a float, its weight if that is not 1,
/// and whether it counts if it may not.
struct Neighbour {
  Expr index;
  Expr weight;
  Expr counts;
};
using Neighbours = std::vector<Neighbour>;

Expr clamped(Expr value, std::int64_t size) { return Max(Min(value, size - 1), 0); }

/// Joins the weighted pixels with the operator `join`, for every choice of one neighbour an axis.
/// `images` says which image each position reads. The channels come last in the result.
Expr joined_pixels(Site& s, Expr images, const std::vector<Neighbours>& axes,
                   std::string_view join) {
  const Expr none(s.b, {});
  const auto both = [](std::string_view op, Expr a, Expr b) {
    return a && b ? Op(op, {a, b}) : a ? a : b;
  };
  Neighbours pixels{{images, none, none}};
  Ints order{0};
  for (const Neighbours& along_axis : axes) {
    constexpr std::size_t most_pixels = 256;
    require(pixels.size() * along_axis.size() <= most_pixels, "its image has too many axes");
    order.push_back(std::ssize(order) + 1);
    Neighbours grown;
    for (const Neighbour& pixel : pixels) {
      for (const Neighbour& next : along_axis) {
        grown.push_back({pixel.index * s.size(order.back()) + next.index.to(DType::int64),
                         both("Mul", pixel.weight, next.weight),
                         both("And", pixel.counts, next.counts)});
      }
    }
    pixels = std::move(grown);
  }
  order.push_back(1);
  const Expr table = Op("Reshape", {Transpose(s.wide(), order), Ints{-1, s.size(1)}});
  const Ints last{s.rank() - 1};
  Expr result = none;
  for (const Neighbour& pixel : pixels) {
    Expr term = Gather(table, pixel.index);
    if (pixel.weight) term = term * pixel.weight.unsqueeze(last);
    if (pixel.counts) term = Where(pixel.counts.unsqueeze(last), term, 0);
    result = both(join, result, term);
  }
  return result;
}

Expr channels_second(const Site& s, Expr value) {
  Ints order = counting(1, s.rank() - 1);
  order.insert(order.begin(), {0, s.rank() - 1});
  return Transpose(value, order);
}

Neighbours neighbours_of(const std::string& mode, Expr position) {
  const Expr none(position.builder(), {});
  if (mode == "nearest") return {{Op("Round", {position}), none, none}};
  const Expr below = Floor(position);
  const Expr t = position - below;
  if (mode.ends_with("linear")) return {{below, 1 - t, none}, {below + 1, t, none}};
  constexpr double a = -0.75;
  const auto near = [](Expr d) { return (d * (a + 2) - (a + 3)) * d * d + 1; };
  const auto far = [](Expr d) { return (((d - 5) * d + 8) * d - 4) * a; };
  return {{below - 1, far(t + 1), none},
          {below, near(t), none},
          {below + 1, near(1 - t), none},
          {below + 2, far(2 - t), none}};
}

/// The mirrors stand on the outer pixels, or half a pixel beyond them.
Expr reflected(Expr index, std::int64_t size, bool aligns_corners) {
  const auto period = std::max<std::int64_t>(2 * (aligns_corners ? size - 1 : size), 1);
  const Expr rest = index - Floor((index + 0.5) / period) * period;
  return Min(rest, (aligns_corners ? period : period - 1) - rest);
}

}  // namespace

Results grid_sample(Site& s) {
  require(is_float(s.dtype()) && s.rank() > 2, "its input is no image of floats");
  const bool aligns_corners = s.integer("align_corners") != 0;
  const std::string padding = s.text("padding_mode");
  const Expr grid = s.input(1).to(s.wide()->dtype());
  std::vector<Neighbours> axes;
  for (const auto axis : counting(2, s.rank())) {
    const auto size = s.size(axis);
    const Expr unit = Gather(grid, s.b.integer(s.rank() - 1 - axis), s.rank() - 1) + 1;
    const Expr position = aligns_corners ? unit * 0.5 * (size - 1) : (unit * size - 1) * 0.5;
    for (Neighbour& one : axes.emplace_back(neighbours_of(s.text("mode"), position))) {
      if (padding == "zeros") one.counts = And(one.index > -1, one.index < size);
      if (padding == "reflection") one.index = reflected(one.index, size, aligns_corners);
      one.index = clamped(one.index, size);
    }
  }
  const Expr images = Op("Range", {0, Expr(s.b, folded(s.b, s.x.size(0).squeeze({0}))), 1});
  const Expr sampled = joined_pixels(s, images.unsqueeze(counting(1, s.rank() - 1)), axes, "Add");
  return channels_second(s, sampled).to(s.dtype());
}

Results roi_align_in_pixels(Site& s) {
  require_form(s.real("spatial_scale") != 1, "its boxes are in pixels");
  require(!is_half(s.dtype()), "half precision would round its boxes");
  return s.b.copy(s.node, {s.x, s.input(1) * s.real("spatial_scale")}, {{"spatial_scale", 1.0F}});
}

// All the samples of a box make one small image, which is then pooled.
Results roi_align(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  const auto ratio = s.integer("sampling_ratio");
  require(ratio > 0, "without a sampling_ratio, the data decide how many samples it takes");
  require(s.rank() == 4, "its input is no image");
  const bool is_centred = s.text("coordinate_transformation_mode") == "half_pixel";
  const Expr boxes =
      s.input(1).to(s.wide()->dtype()) * s.real("spatial_scale") - (is_centred ? 0.5 : 0);
  std::vector<Neighbours> axes;
  for (const std::int64_t axis : {1, 2}) {
    const auto bins = s.integer(axis == 1 ? "output_height" : "output_width");
    require(bins > 0 && bins <= max_table_size / ratio, "its result is very large");
    const auto edge = [&](std::int64_t column) {
      return Gather(boxes, Ints{column}, 1).unsqueeze({2});
    };
    const Expr start = edge(2 - axis);
    const Expr extent = is_centred ? edge(4 - axis) - start : Max(edge(4 - axis) - start, 1);
    std::vector<double> shares;
    for (const auto i : counting(0, bins * ratio))
      shares.push_back((static_cast<double>(i) + 0.5) / static_cast<double>(bins * ratio));
    const Expr position =
        start + extent * along(s.b, Tensor::of_reals(boxes->dtype(), {}, shares), axis, 3);
    const auto size = s.size(axis + 1);
    const Expr counts = Not(Or(position > size, position < -1));
    for (Neighbour& one : axes.emplace_back(neighbours_of("linear", clamped(position, size))))
      one = {clamped(one.index, size), one.weight, counts};
  }
  const bool is_max = s.text("mode") == "max";
  const Expr samples = joined_pixels(s, s.input(2).unsqueeze({1, 2}), axes, is_max ? "Max" : "Add");
  return Op(is_max ? "MaxPool" : "AveragePool", {channels_second(s, samples)},
            {{"kernel_shape", Ints{ratio, ratio}}, {"strides", Ints{ratio, ratio}}})
      .to(s.dtype());
}

}  // namespace onnx_fix::passes::lowerings
