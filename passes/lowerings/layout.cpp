// Operators that change a shape, cut a tensor or repeat it.

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

using formulas::folded;

/// Reshapes the input to sizes that are vectors of one element. Of those that are known only at
/// run time, the first `kept` are the input's own, and one more can be left to the Reshape.
/// That spares a Shape, which small targets lack, and fails aloud if a kept size is 0.
Value reshaped_to(const Site& s, Values sizes, std::size_t kept) {
  const auto is_dynamic = [](Value size) { return !size.ints(); };
  if (sizes.empty()) return s.b.reshape(s.x, s.b.ints({}));
  if (std::ranges::any_of(sizes, [](Value size) { return size.ints() == Ints{0}; })) {
    require(s.b.opset() >= 14, "before opset 14 a Reshape cannot make a size of 0");
    return s.b.reshape(s.x, folded(s.b, s.b.concat(sizes)));
  }
  const auto rest =
      std::count_if(sizes.begin() + static_cast<std::ptrdiff_t>(kept), sizes.end(), is_dynamic);
  if (rest > 1) return s.b.reshape(s.x, s.b.concat(sizes));
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (is_dynamic(sizes[i])) sizes[i] = s.b.ints({i < kept ? 0 : -1});
  }
  return s.b.op("Reshape", {s.x, folded(s.b, s.b.concat(sizes))});
}

/// For each axis of a result, the axis of the input that it is. Nothing stands for a new one of
/// size 1.
using AxisSources = std::vector<std::optional<std::int64_t>>;

Value with_axes_from(const Site& s, const AxisSources& sources) {
  Values sizes;
  std::size_t kept = 0;
  for (const auto source : sources) {
    if (kept == sizes.size() && source == std::ssize(sizes)) ++kept;
    sizes.push_back(source ? s.b.dim(s.x, *source) : s.b.ints({1}));
  }
  return reshaped_to(s, sizes, kept);
}

Value times_ones(const Site& s, Value value, Value ones) {
  require(is_ordinary(s.dtype()), "its elements are no numbers");
  return s.b.op(s.dtype() == DType::boolean ? "And" : "Mul", {value, ones});
}

struct Padding {
  std::int64_t axis;
  std::int64_t before;
  std::int64_t after;
};

/// Only the axes that change.
std::vector<Padding> paddings_of(const Site& s) {
  const Ints pads = s.list("pads");
  const Ints axes = s.input(3) ? s.list("axes") : formulas::counting(0, s.rank());
  require(pads.size() == 2 * axes.size(), "its pads do not fit its axes");
  std::vector<Padding> paddings;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Padding one{s.axis(axes[i]), pads[i], pads[i + axes.size()]};
    require(std::min(one.before, one.after) >= -max_table_size &&
                std::max(one.before, one.after) <= max_table_size,
            "its pads are very large");
    if (one.before != 0 || one.after != 0) paddings.push_back(one);
  }
  return paddings;
}

Value pad_value(const Site& s) {
  require(s.dtype() != DType::string, "its elements are no numbers");
  return s.input(2) ? s.input(2) : s.number(s.real("value"));
}

}  // namespace

Results squeeze_by_reshape(Site& s) {
  Ints axes = s.list("axes");
  require(!axes.empty() || (!s.input(1) && !s.node.has_attr("axes") && s.x.static_shape()),
          "which axes it removes is not known");
  for (auto& axis : axes) axis = s.axis(axis);
  AxisSources sources;
  for (std::int64_t axis = 0; axis < s.rank(); ++axis) {
    if (axes.empty() ? s.x.dim(axis) != 1 : std::ranges::count(axes, axis) == 0)
      sources.emplace_back(axis);
  }
  return with_axes_from(s, sources);
}

Results unsqueeze_by_reshape(Site& s) {
  const Ints axes = s.list("axes");
  const auto rank = s.rank() + std::ssize(axes);
  AxisSources sources;
  for (std::int64_t axis = 0, next = 0; axis < rank; ++axis) {
    const bool is_new = std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0;
    sources.push_back(is_new ? std::nullopt : std::optional(next++));
  }
  return with_axes_from(s, sources);
}

Results flatten_by_reshape(Site& s) {
  const auto axis = s.integer("axis") == s.rank() ? s.rank() : s.axis(s.integer("axis"));
  Values sizes;
  for (const auto& [first, end] :
       {std::pair<std::int64_t, std::int64_t>(0, axis), {axis, s.rank()}}) {
    Value product = s.b.ints({1});
    for (const auto one : formulas::counting(first, end))
      product = s.b.mul(product, s.b.dim(s.x, one));
    sizes.push_back(product);
  }
  return reshaped_to(s, sizes, axis == 1 ? 1 : 0);
}

Results split_by_slices(Site& s) {
  const auto parts = std::ssize(s.node.outputs());
  const auto axis = s.integer("axis");
  Values ends;
  if (const Ints sizes = s.list("split"); !sizes.empty()) {
    require(std::ssize(sizes) == parts, "its sizes disagree with its outputs");
    std::int64_t end = 0;
    for (const auto size : sizes) {
      require(size >= 0 && !__builtin_add_overflow(end, size, &end), "its sizes are out of range");
      ends.push_back(s.b.ints({end}));
    }
  } else {
    const Value size =
        s.b.div(s.b.add(s.b.dim(s.x, axis), s.b.ints({parts - 1})), s.b.ints({parts}));
    for (std::int64_t part = 1; part <= parts; ++part)
      ends.push_back(folded(s.b, s.b.mul(size, s.b.ints({part}))));
  }
  Values results;
  for (const Value end : ends) {
    results.push_back(
        s.b.slice(s.x, results.empty() ? s.b.ints({0}) : ends[results.size() - 1], end, {axis}));
  }
  return results;
}

Results tile_by_concat(Site& s) {
  constexpr std::int64_t most_copies = 1024;
  Value result = s.x;
  std::int64_t axis = 0;
  for (const auto copies : s.list("repeats")) {
    require(copies > 0 && copies <= most_copies, "it makes no copy, or very many");
    result = s.b.concat(Values(static_cast<std::size_t>(copies), result), axis++);
  }
  return result;
}

// One small constant for each axis that grows, in place of one as large as the result.
Results expand_by_constants(Site& s) {
  const Ints shape = s.list("shape");
  const auto rank = std::ssize(shape);
  Value result = s.x;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const auto size = shape[static_cast<std::size_t>(axis)];
    require(size >= 0 && size <= max_table_size, "a size is out of range");
    const bool adds_axes = axis == 0 && rank > s.x.rank().value_or(0);
    if (!adds_axes && (size == 1 || s.x.dim(axis - rank) == size)) continue;
    result =
        times_ones(s, result,
                   formulas::along(
                       s.b, Tensor::of_ints(s.dtype(), {}, Ints(static_cast<std::size_t>(size), 1)),
                       axis, rank));
  }
  return result;
}

Results expand_by_fill(Site& s) { return times_ones(s, s.x, s.b.full(s.input(1), 1, s.dtype())); }

Results pad_by_concat(Site& s) {
  require(s.text("mode") == "constant", "it pads with its own elements");
  Builder& b = s.b;
  const Value fill = pad_value(s);
  Value result = s.x;
  for (const auto& [axis, before, after] : paddings_of(s)) {
    const auto block = [&, axis = axis](std::int64_t size) {
      Values sizes;
      for (const auto other : formulas::counting(0, s.rank()))
        sizes.push_back(other == axis ? b.ints({size}) : b.dim(result, other));
      return b.op("Expand", {fill, folded(b, b.concat(sizes))});
    };
    Values parts{result};
    if (before > 0) parts.insert(parts.begin(), block(before));
    if (after > 0) parts.push_back(block(after));
    result = b.concat(parts, axis);
    if (before >= 0 && after >= 0) continue;
    const auto end = after < 0 ? after : std::numeric_limits<std::int64_t>::max();
    result = b.slice(result, b.ints({std::max<std::int64_t>(-before, 0)}), b.ints({end}), {axis});
  }
  return result;
}

// Only the padded axes need fixed sizes.
Results pad_by_gather(Site& s) {
  const std::string mode = s.text("mode");
  Value result = s.x;
  for (const auto& [axis, before, after] : paddings_of(s)) {
    require(mode == "constant" || std::min(before, after) >= 0, "it both crops and copies");
    const auto size = s.size(axis);
    Ints sources;
    Ints is_inside;
    for (const auto position : formulas::counting(-before, size + after)) {
      sources.push_back(formulas::padded_from(position, size, mode));
      is_inside.push_back(position >= 0 && position < size ? 1 : 0);
    }
    result = s.b.op("Gather", {result, s.b.ints(sources)}, {{"axis", axis}});
    if (mode != "constant") continue;
    const Value mask =
        formulas::along(s.b, Tensor::of_ints(DType::boolean, {}, is_inside), axis, s.rank());
    result = s.b.where(mask, result, pad_value(s));
  }
  return result;
}

// DepthToSpace and SpaceToDepth, as the specification defines them.
Results move_blocks(Site& s) {
  Builder& b = s.b;
  const Value block = b.ints({s.integer("blocksize", 1)});
  const Value area = b.mul(block, block);
  const Value n = b.ints({0});  // which copies the size of the batch
  const Value channels = b.dim(s.x, 1);
  const Value h = b.dim(s.x, 2);
  const Value w = b.dim(s.x, 3);
  const bool is_crd = s.text("mode") == "CRD";
  const auto shuffle = [&](const Values& split, const Ints& order, const Values& merged) {
    const Value blocks =
        b.op("Transpose", {b.op("Reshape", {s.x, folded(b, b.concat(split))})}, {{"perm", order}});
    return b.op("Reshape", {blocks, folded(b, b.concat(merged))});
  };
  if (s.node.is("SpaceToDepth")) {
    const Value rows = b.div(h, block);
    const Value columns = b.div(w, block);
    return shuffle({n, channels, rows, block, columns, block},
                   is_crd ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4},
                   {n, b.mul(channels, area), rows, columns});
  }
  const Value depth = b.div(channels, area);
  const Values merged{n, depth, b.mul(h, block), b.mul(w, block)};
  if (is_crd) return shuffle({n, depth, block, block, h, w}, {0, 1, 4, 2, 5, 3}, merged);
  return shuffle({n, block, block, depth, h, w}, {0, 3, 4, 1, 5, 2}, merged);
}

}  // namespace onnx_fix::passes::lowerings
