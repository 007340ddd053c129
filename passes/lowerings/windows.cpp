// Where the windows of a convolution, a pool or a Resize lie.

#include "passes/lowerings/windows.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "lib/graph/model.h"
#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// For each result along an axis, the pixel that it takes. PyTorch multiplies in float32.
Ints nearest_sources(Node resize, std::int64_t axis) {
  const auto size = resize.input(0).dim(axis).value_or(0);
  const auto count = resize.output().dim(axis).value_or(0);
  if (std::min(size, count) <= 0 || std::max(size, count) > max_table_size) return {};
  const bool is_pytorch = resize.graph().model().producer_name() == "pytorch";
  const float step = static_cast<float>(size) / static_cast<float>(count);
  Ints sources = formulas::counting(0, count);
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
      for (const auto position : formulas::counting(0, count)) {
        Ints inside;
        for (const auto k : formulas::counting(0, window.kernel[i])) {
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
         std::ranges::any_of(formulas::counting(0, resize.input(0).rank().value_or(0)),
                             [&](auto axis) { return is_misplaced_along(resize, axis); });
}

Results resize_by_meant_pixels(Site& s) {
  require(is_misplaced_by_rounding(s.node), "");
  Value result = s.x;
  bool is_complete = true;
  for (const auto axis : formulas::counting(0, s.rank())) {
    const Ints sources = nearest_sources(s.node, axis);
    is_complete &= !sources.empty();
    if (!sources.empty() && std::ssize(sources) != s.size(axis))
      result = s.b.op("Gather", {result, s.b.ints(sources)}, {{"axis", axis}});
  }
  // The axes of dynamic size are left to the operator.
  return is_complete ? result : s.b.copy(s.node, {result});
}

Results conv_with_explicit_pads(Site& s) {
  const std::string mode = s.text("auto_pad");
  require(mode == "SAME_UPPER" || mode == "SAME_LOWER", "");
  Builder& b = s.b;
  const Ints weight = s.input(s.node.is("QLinearConv") ? 3 : 1).static_shape().value_or(Ints{});
  const Window window(
      s,
      s.get("kernel_shape", weight.size() > 2 ? Ints(weight.begin() + 2, weight.end()) : Ints{}));
  Values before;
  Values after;
  for (std::size_t i = 0; i < window.kernel.size(); ++i) {
    // The last window starts this far before the last element.
    const Value stride = b.ints({window.strides[i]});
    Value slack = b.ints({0});
    if (window.strides[i] > 1) {
      const Value last = b.sub(b.dim(s.x, static_cast<std::int64_t>(i) + 2), b.ints({1}));
      slack = b.sub(last, b.mul(b.div(last, stride), stride));
    }
    const Value needed = b.sub(b.ints({window.span(i) - 1}), slack);
    const Value total = b.where(b.less(needed, b.ints({0})), b.ints({0}), needed);
    const Value half = b.div(total, b.ints({2}));
    before.push_back(half);
    after.push_back(b.sub(total, half));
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
  require(s.integer("count_include_pad") == 1 && s.text("auto_pad") == "NOTSET", "");
  Builder& b = s.b;
  const Window window(s, s.get<Ints>("kernel_shape"));
  const auto n = window.kernel.size();
  Ints pads(2 * (n + 2), 0);
  for (std::size_t i = 0; i < n; ++i) {
    pads[i + 2] = window.pads[i];
    pads[i + n + 4] = window.pads[i + n];
  }
  const bool is_padded = std::ranges::count(pads, 0) < std::ssize(pads);
  Value result = b.copy(s.node, {is_padded ? b.op("Pad", {s.x, b.ints(pads)}) : s.x},
                        {{"count_include_pad", std::int64_t{0}}, {"pads", Ints(2 * n, 0)}});
  for (std::size_t i = 0; i < n && s.integer("ceil_mode") != 0; ++i) {
    const auto axis = static_cast<std::int64_t>(i) + 2;
    const Value reach = b.add(b.dim(s.x, axis), b.ints({window.pads[i] + window.strides[i] - 1}));
    const Value count = formulas::folded(b, b.div(reach, b.ints({window.strides[i]})));
    result = b.slice(result, b.ints({0}), count, {axis});
  }
  return result;
}

// ArgMax over the gathered cells of each window.
Results max_pool_indices(Site& s) {
  require(s.node.output(1).is_used(), "");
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
  for (const auto axis : formulas::counting(2, s.rank())) {
    require(!__builtin_mul_overflow(plane, s.size(axis), &plane), "its input is very large");
    sizes.push_back(b.dim(s.node.output(), axis));
  }
  const Value shape = formulas::folded(b, b.concat(sizes));
  const Value planes = b.op("Reshape", {s.x, b.ints({-1, plane})});
  const Value table = b.constant(Tensor::of_ints(DType::int64, {count, area}, cells));
  const Value gathered = b.op("Gather", {planes, table}, {{"axis", std::int64_t{1}}});
  const Value best =
      b.op("ArgMax", {gathered}, {{"axis", std::int64_t{2}}, {"keepdims", std::int64_t{0}}});
  const Value within = b.op("Gather", {b.ints(cells), b.add(best, b.ints(starts))});
  const Value end = b.squeeze(b.mul(b.mul(sizes[0], sizes[1]), b.ints({plane})), {0});
  const Value offsets = b.op("Range", {b.integer(0), formulas::folded(b, end), b.integer(plane)});
  return Values{b.reshape(b.reduce("ReduceMax", gathered, {2}, false), shape),
                b.reshape(b.add(within, b.unsqueeze(offsets, {1})), shape)};
}

}  // namespace onnx_fix::passes::lowerings
