// Operators that pick elements by position.

#include <algorithm>
#include <limits>

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The number of coordinates in each index of a GatherND or a ScatterND.
std::int64_t tuple_size(const Site& s) {
  const auto depth = s.input(1).dim(-1).value_or(0);
  require(depth > 0 && depth <= s.rank(), "the length of its index tuples is not known");
  return depth;
}

/// The strides of the input's leading axes, counted in what follows them.
Ints strides_of(const Site& s, std::int64_t axes) {
  require(axes > 0, "its input is a scalar");
  Ints strides(static_cast<std::size_t>(axes), 1);
  std::int64_t stride = 1;
  for (auto axis = axes - 1; axis >= 0; --axis) {
    strides[static_cast<std::size_t>(axis)] = stride;
    stride *= s.size(axis);
    require(stride <= std::numeric_limits<std::int32_t>::max(), "its input is very large");
  }
  return strides;
}

/// Counts negative indices from the end. One that is out of range becomes `beyond`, so that it
/// still fails.
Value checked_positions(Builder& b, Value index, Value sizes, std::int64_t beyond) {
  const Value zero = b.integer(0);
  const Value wrapped = b.where(b.less(index, zero), b.add(index, sizes), index);
  const Value below_end = b.where(b.less(wrapped, sizes), wrapped, b.integer(beyond));
  return b.where(b.less(wrapped, zero), b.integer(beyond), below_end);
}

/// For each index tuple, the row that it addresses when the indexed axes are merged into one.
Value row_numbers(const Site& s) {
  const auto depth = tuple_size(s);
  const Ints strides = strides_of(s, depth);
  Ints sizes = formulas::counting(0, depth);
  for (auto& size : sizes) size = s.size(size);
  auto tuples = s.input(1).constant();
  if (!tuples) {
    const Value index = checked_positions(s.b, s.b.cast(s.input(1), DType::int64), s.b.ints(sizes),
                                          strides.front() * sizes.front());
    return s.b.reduce("ReduceSum", s.b.mul(index, s.b.ints(strides)), {-1}, false);
  }

  Ints rows(tuples->ints.size() / sizes.size());
  for (std::size_t i = 0; i < tuples->ints.size(); ++i) {
    const auto size = sizes[i % sizes.size()];
    const auto index = tuples->ints[i];
    require(index >= -size && index < size, "an index is out of range");
    rows[i / sizes.size()] += (index < 0 ? index + size : index) * strides[i % sizes.size()];
  }
  tuples->dims.pop_back();
  return s.b.constant({.dtype = DType::int64, .dims = tuples->dims, .ints = rows});
}

/// Merges the leading axes of a value, whose others are those of the input after `depth`.
Value as_rows(const Site& s, Value value, std::int64_t depth) {
  if (value == s.x && depth == 1) return value;
  Values sizes{s.b.ints({-1})};
  for (const auto axis : formulas::counting(depth, s.rank())) sizes.push_back(s.b.dim(s.x, axis));
  return s.b.op("Reshape", {value, formulas::folded(s.b, s.b.concat(sizes))});
}

}  // namespace

Results gather_by_slice(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const Ints indices = s.list("indices");
  require(s.input(1).rank() <= 1 && !indices.empty() &&
              indices == formulas::counting(indices.front(), indices.front() + std::ssize(indices)),
          "its indices are no constant run");
  const auto size = s.size(axis);
  require(indices.front() >= -size && indices.back() < (indices.front() < 0 ? 0 : size),
          "its indices wrap around");
  const auto first = indices.front() < 0 ? indices.front() + size : indices.front();
  const Value part =
      s.b.slice(s.x, s.b.ints({first}), s.b.ints({first + std::ssize(indices)}), {axis});
  return s.input(1).rank() == 0 ? s.b.squeeze(part, {axis}) : part;
}

Results slice_by_gather(Site& s) {
  const Ints starts = s.list("starts");
  Ints axes = s.list("axes");
  Ints steps = s.list("steps");
  if (axes.empty()) axes = formulas::counting(0, std::ssize(starts));
  steps.resize(starts.size(), 1);
  require(axes.size() == starts.size(), "its axes do not fit its starts");
  Value result = s.x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto size = s.size(axes[i]);
    const auto count = s.node.output().dim(axes[i]);
    require(count.has_value(), "its ends are only known at run time");
    const auto first =
        std::clamp<std::int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - 1);
    Ints positions = formulas::counting(0, count.value_or(0));
    for (auto& position : positions) position = first + (position * steps[i]);
    result = s.b.op("Gather", {result, s.b.ints(positions)}, {{"axis", s.axis(axes[i])}});
  }
  return result;
}

Results gather_nd(Site& s) {
  require(s.integer("batch_dims") == 0, "it has batch dimensions");
  const Value rows = row_numbers(s);
  return s.b.op("Gather", {as_rows(s, s.x, tuple_size(s)), rows});
}

// The flat position of an element is that of the start of its lane, plus its index times the
// stride.
Results gather_elements(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const Ints strides = strides_of(s, s.rank());
  const Value index = checked_positions(s.b, s.b.cast(s.input(1), DType::int64),
                                        s.b.integer(s.size(axis)), strides.front() * s.size(0));
  Value flat = s.b.mul(index, s.b.integer(strides[static_cast<std::size_t>(axis)]));
  for (std::int64_t other = 0; other < s.rank(); ++other) {
    const auto count = other == axis ? 1 : s.input(1).dim(other).value_or(-1);
    require(count >= 0 && count <= s.size(other), "the shape of its indices is not fixed");
    Ints offsets = formulas::counting(0, count);
    for (auto& offset : offsets) offset *= strides[static_cast<std::size_t>(other)];
    if (count > 1)
      flat = s.b.add(
          flat, formulas::along(s.b, {.dtype = DType::int64, .ints = offsets}, other, s.rank()));
  }
  return s.b.op("Gather", {s.b.flatten(s.x), flat});
}

// Each row of the result is a row of the data, or one of the updates that follow them.
Results scatter_nd_by_gather(Site& s) {
  require(s.text("reduction").empty() || s.text("reduction") == "none", "it has a reduction");
  const auto depth = tuple_size(s);
  const auto rows = row_numbers(s).ints();
  const auto shape = s.x.static_shape();
  const auto count = strides_of(s, depth).front() * s.size(0);
  require(rows && shape && count <= max_table_size,
          "its indices or sizes are only known at run time");
  Ints sources = formulas::counting(0, count);
  std::int64_t next = count;
  for (const auto row : rows.value_or(Ints{})) sources[static_cast<std::size_t>(row)] = next++;
  const Value all = s.b.concat({as_rows(s, s.x, depth), as_rows(s, s.input(2), depth)});
  return s.b.reshape(s.b.op("Gather", {all, s.b.ints(sources)}), s.b.ints(shape.value_or(Ints{})));
}

Results trilu(Site& s) {
  require(s.dtype() != DType::string, "its elements are no numbers");
  Builder& b = s.b;
  const Value diagonal = formulas::diagonal_of({b, s.x});
  const Value k = s.input(1) ? s.input(1) : b.integer(0);
  const Value outside = s.integer("upper", 1) != 0 ? b.less(diagonal, k) : b.less(k, diagonal);
  return s.dtype() == DType::boolean ? b.op("And", {s.call("Not", outside), s.x})
                                     : b.where(outside, s.number(0), s.x);
}

// Kernels exist for a few combinations of the three types, and all-int64 is one.
Results one_hot_in_int64(Site& s) {
  Builder& b = s.b;
  const Value indices = b.cast(s.x, DType::int64);
  const Value depth = b.cast(s.input(1), DType::int64);
  return b.op("Gather", {s.input(2), b.copy(s.node, {indices, depth, b.ints({0, 1})})});
}

Results one_hot_by_equal(Site& s) {
  Builder& b = s.b;
  const auto depth = static_cast<std::int64_t>(
      std::clamp(s.input(1).uniform().value_or(0), 0.0, max_table_size + 1.0));
  require(s.version() >= 11 && depth > 0 && depth <= max_table_size,
          "its depth is only known at run time");
  const auto axis = s.integer("axis") < 0 ? s.integer("axis") + s.rank() + 1 : s.integer("axis");
  require(axis >= 0 && axis <= s.rank(), "its axis is out of range");
  const Value given = b.unsqueeze(b.cast(s.x, DType::int64), {axis});
  const Value index = b.where(b.less(given, b.integer(0)), b.add(given, b.integer(depth)), given);
  const Value classes = formulas::along(
      b, {.dtype = DType::int64, .ints = formulas::counting(0, depth)}, axis, s.rank() + 1);
  return b.op("Gather", {s.input(2), b.cast(b.equal(index, classes), DType::int64)});
}

Results non_zero_of_bool(Site& s) {
  require(s.dtype() != DType::boolean && s.dtype() != DType::string, "");
  return s.b.copy(s.node, {s.b.cast(s.x, DType::boolean)});
}

// NonZero gives one row a dimension, so none for a scalar.
Results non_zero_of_scalar(Site& s) {
  require(s.x.rank() == 0, "");
  const Value one_row = s.b.copy(s.node, {s.b.reshape(s.x, s.b.ints({1}))});
  return s.b.slice(one_row, s.b.ints({0}), s.b.ints({0}), {0});
}

}  // namespace onnx_fix::passes::lowerings
