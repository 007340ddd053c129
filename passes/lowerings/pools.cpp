// MaxPool, AveragePool and LpPool.

#include "lib/tensor/overflow.h"
#include "passes/lowerings/lowerings.h"
#include "passes/lowerings/window.h"

namespace onnx_fix::passes::lowerings {
namespace {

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

void require_values_only(const Site& s) {
  require_form(s.node.outputs().size() == 1, "it gives indices");
}

/// Reduces one axis. A cell in the padding reads the nearest one inside, and is masked in a sum.
Expr pooled_along(const Site& s, Expr x, const Window& window, std::size_t i) {
  const auto axis = static_cast<std::int64_t>(i) + 2;
  const auto size = s.size(axis);
  const auto stride = window.strides[i];
  const auto before = window.pads[i];
  const auto end = size + window.pads[i + window.kernel.size()];
  const auto room = before + end - window.span(i);
  require(room >= 0, "its window is larger than its input");
  auto count = ((room + (s.integer("ceil_mode") != 0 ? stride - 1 : 0)) / stride) + 1;
  if (s.integer("ceil_mode") != 0 && (count - 1) * stride >= before + size) --count;

  const auto cells = static_cast<std::size_t>(window.kernel[i]);
  std::vector<Ints> sources(cells);
  std::vector<Ints> is_inside(cells);
  Ints divisors;
  for (const auto position : counting(0, count)) {
    Ints inside;
    std::int64_t padded_cells = 0;
    for (const auto k : counting(0, window.kernel[i])) {
      const auto at = (position * stride) + (k * window.dilations[i]) - before;
      if (at >= 0 && at < size) inside.push_back(at);
      padded_cells += at < end ? 1 : 0;
    }
    require(!inside.empty(), "a window lies in its padding");
    divisors.push_back(s.integer("count_include_pad") != 0 ? padded_cells : std::ssize(inside));
    for (std::size_t k = 0; k < cells; ++k) {
      sources[k].push_back(inside[std::min(k, inside.size() - 1)]);
      is_inside[k].push_back(k < inside.size() ? 1 : 0);
    }
  }
  const auto table = [&](DType dtype, const Ints& numbers) {
    return along(s.b, Tensor::of_ints(dtype, {}, numbers), axis, s.rank());
  };
  Expr result = Gather(x, sources.front(), axis);
  for (std::size_t k = 1; k < cells; ++k) {
    const Expr cell = Gather(x, sources[k], axis);
    if (s.node.is("MaxPool")) {
      result = Max(result, cell);
    } else {
      const bool is_whole = std::ranges::count(is_inside[k], 0) == 0;
      result = result + (is_whole ? cell : Where(table(DType::boolean, is_inside[k]), cell, 0));
    }
  }
  return s.node.is("AveragePool") ? result / table(x->dtype(), divisors) : result;
}

}  // namespace

// The last window of each axis gets the padding that it lacks.
Results pool_without_ceil(Site& s) {
  require_form(s.integer("ceil_mode") != 0 && s.integer("count_include_pad") == 0,
               "it rounds its size down, or counts its padding");
  Window window(s);
  require(window.auto_pad == "NOTSET", "it works out its own padding");
  const auto n = window.kernel.size();
  for (std::size_t i = 0; i < n; ++i) {
    // No window may start in the padding at the end.
    window.pads[i + n] = std::min(window.pads[i + n] + window.strides[i] - 1, window.span(i) - 1);
  }
  return s.b.copy(s.node, {s.x}, {{"ceil_mode", std::int64_t{0}}, {"pads", window.pads}})
      .producer()
      .outputs();
}

Results pool_after_pad(Site& s) {
  require_values_only(s);
  const Window window(s);
  require_form(
      window.is_same() || (s.integer("ceil_mode") == 0 && std::ranges::max(window.pads) > 0),
      "it has no padding, or rounds its size up");
  require(is_float(s.dtype()), "its input is no float");
  const auto pooled = [&](Expr value) {
    const Expr padded = window.padded(s, value, s.node.is("MaxPool") ? -infinity : 0);
    return Expr(s.b, s.b.copy(s.node, {padded}, window.unpadded()));
  };
  if (!s.node.is("AveragePool") || s.integer("count_include_pad") != 0) return pooled(s.x);
  const Expr x = s.wide();
  return (pooled(x) / pooled(formulas::ones_like(x))).to(s.dtype());
}

Results lp_pool_by_average(Site& s) {
  require(is_float(s.dtype()), "its input is no float");
  const Window window(s);
  require(s.integer("ceil_mode") == 0 &&
              (s.version() >= 11 && (!s.node.has_attr("dilations") || s.b.opset() >= 19)),
          "it rounds its size up, or this opset has no such AveragePool");
  Attrs attrs{{"kernel_shape", window.kernel}, {"strides", window.strides}};
  if (s.node.has_attr("dilations")) attrs.push_back({"dilations", window.dilations});
  double area = 1;
  for (const auto size : window.kernel) area *= static_cast<double>(size);
  const auto p = static_cast<double>(s.integer("p"));
  const Expr powers = Pow(Abs(s.wide()), p);
  const bool is_padded = window.is_same() || std::ranges::max(window.pads) > 0;
  const Expr mean = Op("AveragePool", {is_padded ? window.padded(s, powers, 0) : powers}, attrs);
  return Pow(mean * area, 1 / p).to(s.dtype());
}

// A box is reduced one axis at a time.
Results pool_by_gather(Site& s) {
  constexpr std::int64_t most_cells = 32;
  require_values_only(s);
  // Integers would be rounded once for each axis.
  require(s.node.is("MaxPool") || is_float(s.dtype()), "its input is no float");
  Window window(s);
  const auto pads = window.padding(s).ints();
  require(pads.has_value(), "its padding depends on sizes that are not fixed");
  require(std::ranges::max(window.kernel) <= most_cells, "its window is very large");
  window.pads = pads.value_or(Ints{});
  const auto p = static_cast<double>(s.integer("p"));
  Expr result = s.node.is("MaxPool") ? s.x : s.node.is("LpPool") ? Pow(Abs(s.wide()), p) : s.wide();
  for (std::size_t i = 0; i < window.kernel.size(); ++i)
    result = pooled_along(s, result, window, i);
  return (s.node.is("LpPool") ? Pow(result, 1 / p) : result).to(s.dtype());
}

// The padding becomes part of the input. That may add a last window which starts in it.
Results average_pool_after_pad(Site& s) {
  require_form(s.integer("count_include_pad") == 1 && s.text("auto_pad") == "NOTSET",
               "it does not count explicit padding");
  Builder& b = s.b;
  const Window window(s);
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
  require_form(s.node.outputs().size() > 1, "it gives no indices");
  require(s.text("auto_pad") == "NOTSET" && s.integer("storage_order") == 0,
          "it works out its own padding, or counts by columns");
  Builder& b = s.b;
  const Window window(s);
  std::int64_t plane = 1;
  Values sizes{b.dim(s.x, 0), b.dim(s.x, 1)};
  for (const auto axis : counting(2, s.rank())) {
    require(!multiply_overflows(plane, s.size(axis), plane), "its input is very large");
    sizes.push_back(b.dim(s.node.output(), axis));
  }
  const std::vector<Ints> windows = cells_of_windows(s, window);
  const auto count = std::ssize(windows);
  const auto area = std::ssize(windows.front());
  Ints cells;
  Ints starts;
  for (const Ints& one : windows) {
    starts.push_back(std::ssize(cells));
    cells.insert(cells.end(), one.begin(), one.end());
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
