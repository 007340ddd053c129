// Where the windows of a convolution, a pool or a Resize lie.

#include "passes/lowerings/windows.h"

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

struct Window {
  Window(const Site& s, Ints sizes)
      : kernel(std::move(sizes)),
        strides(s.get("strides", Ints(kernel.size(), 1))),
        dilations(s.get("dilations", Ints(kernel.size(), 1))),
        pads(s.get("pads", Ints(2 * kernel.size(), 0))) {
    const auto n = kernel.size();
    const auto fits = [](const Ints& numbers, std::int64_t least) {
      return std::ranges::all_of(numbers,
                                 [&](auto x) { return x >= least && x <= max_table_size; });
    };
    require(n > 0 && strides.size() == n && dilations.size() == n && pads.size() == 2 * n &&
                fits(kernel, 1) && fits(strides, 1) && fits(dilations, 1) && fits(pads, 0),
            "its window is malformed, or not fixed");
  }
  [[nodiscard]] std::int64_t span(std::size_t i) const {
    return (dilations[i] * (kernel[i] - 1)) + 1;
  }

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
};

/// For each window of a pool, the positions of its cells in one flattened channel. A cell in the
/// padding stands for the nearest one inside.
std::vector<Ints> cells_of_windows(const Site& s, const Window& window) {
  std::vector<Ints> windows{{0}};
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    const auto axis = static_cast<std::int64_t>(i) + 2;
    const auto count = s.node.output().dim(axis).value_or(0);
    require(count > 0 && count <= max_table_size / std::ssize(windows) /
                                      std::ssize(windows.front()) / window.kernel[i],
            "the size of its result is not fixed, or is very large");
    std::vector<Ints> grown;
    for (const Ints& cells : windows) {
      for (const auto position : counting(0, count)) {
        Ints inside;
        for (const auto k : counting(0, window.kernel[i])) {
          const auto at =
              (position * window.strides[i]) + (k * window.dilations[i]) - window.pads[i];
          if (at >= 0 && at < s.size(axis)) inside.push_back(at);
        }
        require(!inside.empty(), "a window lies in its padding");
        inside.resize(static_cast<std::size_t>(window.kernel[i]), inside.back());
        Ints& made = grown.emplace_back();
        for (const auto cell : cells) {
          for (const auto at : inside) made.push_back((cell * s.size(axis)) + at);
        }
      }
    }
    windows = std::move(grown);
  }
  return windows;
}

}  // namespace

bool is_misplaced_by_rounding(Node resize) {
  return resize.input(3) && resize.input(3).static_shape() != Ints{0} &&
         resize.string_attr("mode").value_or("nearest") == "nearest" &&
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

Results conv_with_explicit_pads(Site& s) {
  const std::string mode = s.text("auto_pad");
  require_form(mode == "SAME_UPPER" || mode == "SAME_LOWER", "it has no SAME padding");
  Builder& b = s.b;
  const Ints weight = s.input(s.node.is("QLinearConv") ? 3 : 1)->static_shape().value_or(Ints{});
  const Window window(
      s,
      s.get("kernel_shape", weight.size() > 2 ? Ints(weight.begin() + 2, weight.end()) : Ints{}));
  Values before;
  Values after;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    // The last window starts this far before the last element.
    const auto stride = window.strides[i];
    const Expr last = s.x.size(static_cast<std::int64_t>(i) + 2) - 1;
    const Expr slack = stride > 1 ? last - last / stride * stride : s.ints({0});
    const Expr needed = window.span(i) - 1 - slack;
    const Expr total = Where(needed < 0, 0, needed);
    const Expr half = total / 2;
    before.push_back(half);
    after.push_back(total - half);
  }
  if (mode == "SAME_LOWER") std::swap(before, after);
  const Attr not_set{"auto_pad", std::string("NOTSET")};
  if (const auto pads = b.concat({b.concat(before), b.concat(after)}).ints())
    return b.copy(s.node, s.inputs(), {not_set, {"pads", *pads}});
  require(s.node.is("Conv"), "its padding depends on sizes that are not fixed");
  const Value pads = b.concat({b.ints({0, 0}), b.concat(before), b.ints({0, 0}), b.concat(after)});
  Values inputs = s.inputs();
  inputs.front() = b.op("Pad", {s.x, pads});
  return b.copy(s.node, inputs, {not_set});
}

// The padding becomes part of the input. That may add a last window which starts in it.
Results average_pool_after_pad(Site& s) {
  require_form(s.integer("count_include_pad") == 1 && s.text("auto_pad") == "NOTSET",
               "it does not count explicit padding");
  Builder& b = s.b;
  const Window window(s, s.get<Ints>("kernel_shape"));
  const auto n = window.kernel.size();
  Ints pads(2 * (n + 2), 0);
  for (std::size_t i = 0; i < n; ++i) {
    pads[i + 2] = window.pads[i];
    pads[i + n + 4] = window.pads[i + n];
  }
  const bool is_padded = std::ranges::count(pads, 0) < std::ssize(pads);
  Value result = b.copy(s.node, {is_padded ? Op("Pad", {s.x, pads}) : s.x},
                        {{"count_include_pad", std::int64_t{0}}, {"pads", Ints(2 * n, 0)}});
  for (std::size_t i = 0; i < n && s.integer("ceil_mode") != 0; ++i) {
    const auto axis = static_cast<std::int64_t>(i) + 2;
    const Expr count =
        (s.x.size(axis) + (window.pads[i] + window.strides[i] - 1)) / window.strides[i];
    result = b.slice(result, b.ints({0}), folded(b, count), {axis});
  }
  return result;
}

// ArgMax over the gathered cells of each window.
Results max_pool_indices(Site& s) {
  require_form(s.node.output(1).is_used(), "its indices are not read");
  require(s.text("auto_pad") == "NOTSET" && s.integer("storage_order") == 0,
          "it works out its own padding, or counts by columns");
  Builder& b = s.b;
  const Window window(s, s.get<Ints>("kernel_shape"));
  const std::vector<Ints> windows = cells_of_windows(s, window);
  const auto count = std::ssize(windows);
  const auto area = std::ssize(windows.front());
  Ints cells;
  Ints starts;
  for (const Ints& one : windows) {
    starts.push_back(std::ssize(cells));
    cells.insert(cells.end(), one.begin(), one.end());
  }
  std::int64_t plane = 1;
  Values sizes{b.dim(s.x, 0), b.dim(s.x, 1)};
  for (const auto axis : counting(2, s.rank())) {
    require(!__builtin_mul_overflow(plane, s.size(axis), &plane), "its input is very large");
    sizes.push_back(b.dim(s.node.output(), axis));
  }
  const Value shape = folded(b, b.concat(sizes));
  const Value table = b.constant(Tensor::of_ints(DType::int64, {count, area}, cells));
  const Expr gathered = Gather(Op("Reshape", {s.x, Ints{-1, plane}}), table, 1);
  const Expr best = Op("ArgMax", {gathered}, {{"axis", 2}, {"keepdims", 0}});
  const Expr within = Op("Gather", {cells, best + starts});
  const Expr end(b, folded(b, (size_of_axes(s.x, {0, 1}) * plane).squeeze({0})));
  const Expr offsets = Op("Range", {0, end, plane}).unsqueeze({1});
  return Values{reshaped(gathered.reduce("ReduceMax", {2}, false), shape),
                reshaped(within + offsets, shape)};
}

}  // namespace onnx_fix::passes::lowerings
