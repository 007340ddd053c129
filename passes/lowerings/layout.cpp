// Operators that change a shape, cut a tensor or repeat it.

#include "lib/tensor/overflow.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// For each axis of a result, the axis of the input that it is. Nothing stands for a new one of
/// size 1.
using AxisSources = std::vector<std::optional<std::int64_t>>;

AxisSources sources_of_squeeze(const Site& s) {
  Ints axes = s.list("axes");
  require(!axes.empty() || (!s.input(1) && !s.node.has_attr("axes") && s.x->static_shape()),
          "which axes it removes is not known");
  for (auto& axis : axes) axis = s.axis(axis);
  AxisSources sources;
  for (const auto axis : counting(0, s.rank())) {
    if (axes.empty() ? s.x->dim(axis) != 1 : std::ranges::count(axes, axis) == 0)
      sources.emplace_back(axis);
  }
  return sources;
}

AxisSources axis_sources(const Site& s) {
  if (s.node.is("Squeeze")) return sources_of_squeeze(s);
  const Ints axes = s.list("axes");
  const auto rank = s.rank() + std::ssize(axes);
  AxisSources sources;
  for (std::int64_t axis = 0, next = 0; axis < rank; ++axis) {
    const bool is_new = std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) > 0;
    sources.push_back(is_new ? std::nullopt : std::optional(next++));
  }
  return sources;
}

/// How many leading axes stay where they are.
std::int64_t count_kept(const AxisSources& sources) {
  std::int64_t kept = 0;
  while (kept < std::ssize(sources) && sources[static_cast<std::size_t>(kept)] == kept) ++kept;
  return kept;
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
  const Ints axes = s.input(3) ? s.list("axes") : counting(0, s.rank());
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

// At the end of the shape, axes of size 1 come and go with no need for a Shape.
Results unit_axes_by_transpose(Site& s) {
  const AxisSources sources = axis_sources(s);
  const auto is_open = [&](std::optional<std::int64_t> axis) {
    return axis && !(s.x->dim(*axis) > 0);
  };
  require_form(std::ranges::count_if(sources, is_open) > 1 &&
                   std::any_of(sources.begin() + count_kept(sources), sources.end(), is_open),
               "a Reshape alone would do");
  Ints order;
  std::int64_t added = 0;
  for (const auto source : sources) order.push_back(source ? *source : s.rank() + added++);
  if (added > 0) {
    const Values ones(static_cast<std::size_t>(added), s.ints({1}));
    return Transpose(reshaped(s, s.x, s.rank(), ones), order);
  }
  for (const auto axis : counting(0, s.rank())) {
    if (std::ranges::count(sources, axis) == 0) order.push_back(axis);
  }
  return reshaped(s, Transpose(s.x, order), std::ssize(sources), {});
}

Results unit_axes_by_reshape(Site& s) {
  const AxisSources sources = axis_sources(s);
  const auto kept = count_kept(sources);
  Values sizes;
  for (const auto source : std::span(sources).subspan(static_cast<std::size_t>(kept)))
    sizes.push_back(source ? s.x.size(*source) : s.ints({1}));
  return reshaped(s, s.x, kept, sizes);
}

Results flatten_by_reshape(Site& s) {
  const auto axis = s.integer("axis") == s.rank() ? s.rank() : s.axis(s.integer("axis"));
  const Expr columns = size_of_axes(s.x, counting(axis, s.rank()));
  if (axis == 1) return reshaped(s, s.x, 1, {columns});
  return reshaped(s, s.x, 0, {size_of_axes(s.x, counting(0, axis)), columns});
}

Results split_by_slices(Site& s) {
  const auto parts = std::ssize(s.node.outputs());
  const auto axis = s.integer("axis");
  Values ends;
  if (const Ints sizes = s.list("split"); !sizes.empty()) {
    require(std::ssize(sizes) == parts, "its sizes disagree with its outputs");
    std::int64_t end = 0;
    for (const auto size : sizes) {
      require(size >= 0 && !add_overflows(end, size, end), "its sizes are out of range");
      ends.push_back(s.b.ints({end}));
    }
  } else {
    const Expr size = (s.x.size(axis) + (parts - 1)) / parts;
    for (const auto part : counting(1, parts + 1)) ends.push_back(folded(s.b, size * part));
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
    const bool adds_axes = axis == 0 && rank > s.x->rank().value_or(0);
    if (!adds_axes && (size == 1 || s.x->dim(axis - rank) == size)) continue;
    result = times_ones(
        s, result,
        along(s.b, Tensor::of_ints(s.dtype(), {}, Ints(static_cast<std::size_t>(size), 1)), axis,
              rank));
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
      for (const auto other : counting(0, s.rank()))
        sizes.push_back(other == axis ? b.ints({size}) : b.dim(result, other));
      return b.op("Expand", {fill, folded(b, b.concat(sizes))});
    };
    Values parts;
    if (before > 0) parts.push_back(block(before));
    parts.push_back(result);
    if (after > 0) parts.push_back(block(after));
    result = b.concat(parts, axis);
    if (before >= 0 && after >= 0) continue;
    const auto end = after < 0 ? after : to_the_end;
    result = b.slice(result, b.ints({std::max<std::int64_t>(-before, 0)}), b.ints({end}), {axis});
  }
  return result;
}

// Only the padded axes need fixed sizes.
Results pad_by_gather(Site& s) {
  const std::string mode = s.text("mode");
  Expr result = s.x;
  for (const auto& [axis, before, after] : paddings_of(s)) {
    require(mode == "constant" || std::min(before, after) >= 0, "it both crops and copies");
    const auto size = s.size(axis);
    Ints sources;
    Ints is_inside;
    for (const auto position : counting(-before, size + after)) {
      sources.push_back(formulas::padded_from(position, size, mode));
      is_inside.push_back(position >= 0 && position < size ? 1 : 0);
    }
    result = Gather(result, sources, axis);
    if (mode != "constant") continue;
    const Expr mask = along(s.b, Tensor::of_ints(DType::boolean, {}, is_inside), axis, s.rank());
    result = Where(mask, result, pad_value(s));
  }
  return result;
}

// DepthToSpace and SpaceToDepth, as the specification defines them.
Results move_blocks(Site& s) {
  const auto size = s.integer("blocksize", 1);
  require(size > 0 && size <= max_table_size, "its blocksize is out of range");
  const Expr block = s.ints({size});
  const Expr channels = s.x.size(1);
  const Expr h = s.x.size(2);
  const Expr w = s.x.size(3);
  const bool is_crd = s.text("mode") == "CRD";
  const auto shuffle = [&](const Values& split, const Ints& order, const Values& merged) {
    return reshaped(s, Transpose(reshaped(s, s.x, 1, split), order), 1, merged);
  };
  if (s.node.is("SpaceToDepth")) {
    const Expr rows = h / size;
    const Expr columns = w / size;
    return shuffle({channels, rows, block, columns, block},
                   is_crd ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4},
                   {channels * (size * size), rows, columns});
  }
  const Expr depth = channels / (size * size);
  const Values merged{depth, h * size, w * size};
  if (is_crd) return shuffle({depth, block, block, h, w}, {0, 1, 4, 2, 5, 3}, merged);
  return shuffle({block, block, depth, h, w}, {0, 3, 4, 1, 5, 2}, merged);
}

}  // namespace onnx_fix::passes::lowerings
