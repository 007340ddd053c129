// Operators that pick elements by position.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// The number of coordinates in each index of a GatherND or a ScatterND.
std::int64_t tuple_size(const Site& s) {
  const auto depth = s.input(1)->dim(-1).value_or(0);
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
Expr checked_positions(Expr given, const expr::Operand& sizes, std::int64_t beyond) {
  const Expr index = given.to(DType::int64);
  const Expr wrapped = Where(index < 0, index + sizes, index);
  return Where(wrapped < 0, beyond, Where(wrapped < sizes, wrapped, beyond));
}

/// For each index tuple, the row that it addresses when the indexed axes are merged into one.
Value row_numbers(const Site& s) {
  const auto depth = tuple_size(s);
  const Ints strides = strides_of(s, depth);
  Ints sizes = counting(0, depth);
  for (auto& size : sizes) size = s.size(size);
  auto tuples = s.input(1)->constant();
  if (!tuples) {
    const Expr index = checked_positions(s.input(1), sizes, strides.front() * sizes.front());
    return (index * strides).reduce("ReduceSum", {index->rank().value_or(0) - 1}, false);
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
Expr as_rows(Site& s, Expr value, std::int64_t depth) {
  require(value->rank().has_value(), "the rank of its updates is not known");
  const auto leading = value->rank().value_or(0) - (s.rank() - depth);
  if (leading == 1) return value;
  Values sizes{size_of_axes(value, counting(0, leading))};
  for (const auto axis : counting(depth, s.rank())) sizes.push_back(s.x.size(axis));
  return reshaped(s, value, 0, sizes);
}

}  // namespace

Results gather_by_slice(Site& s) {
  const auto axis = s.axis(s.integer("axis"));
  const Ints indices = s.list("indices");
  require(s.input(1)->rank() <= 1 && !indices.empty() &&
              indices == counting(indices.front(), indices.front() + std::ssize(indices)),
          "its indices are no constant run");
  const auto size = s.size(axis);
  require(indices.front() >= -size && indices.back() < (indices.front() < 0 ? 0 : size),
          "its indices wrap around");
  const auto first = indices.front() < 0 ? indices.front() + size : indices.front();
  const Value part =
      s.b.slice(s.x, s.b.ints({first}), s.b.ints({first + std::ssize(indices)}), {axis});
  return s.input(1)->rank() == 0 ? s.b.squeeze(part, {axis}) : part;
}

Results slice_by_gather(Site& s) {
  const Ints starts = s.list("starts");
  Ints axes = s.list("axes");
  Ints steps = s.list("steps");
  if (axes.empty()) axes = counting(0, std::ssize(starts));
  steps.resize(starts.size(), 1);
  require(axes.size() == starts.size(), "its axes do not fit its starts");
  Expr result = s.x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto size = s.size(axes[i]);
    const auto count = s.node.output().dim(axes[i]);
    require(count.has_value(), "its ends are only known at run time");
    const auto first =
        std::clamp<std::int64_t>(starts[i] < 0 ? starts[i] + size : starts[i], 0, size - 1);
    Ints positions = counting(0, count.value_or(0));
    for (auto& position : positions) position = first + (position * steps[i]);
    result = Gather(result, positions, s.axis(axes[i]));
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
  const Expr index = checked_positions(s.input(1), s.size(axis), strides.front() * s.size(0));
  Expr flat = index * strides[static_cast<std::size_t>(axis)];
  for (std::int64_t other = 0; other < s.rank(); ++other) {
    const auto count = other == axis ? 1 : s.input(1)->dim(other).value_or(-1);
    require(count >= 0 && count <= s.size(other), "the shape of its indices is not fixed");
    Ints offsets = counting(0, count);
    for (auto& offset : offsets) offset *= strides[static_cast<std::size_t>(other)];
    if (count > 1)
      flat = flat + along(s.b, {.dtype = DType::int64, .ints = offsets}, other, s.rank());
  }
  return s.b.op("Gather", {s.b.flatten(s.x), flat});
}

// Each row of the result is a row of the data, or one of the updates that follow them.
Results scatter_nd_by_gather(Site& s) {
  require(s.text("reduction").empty() || s.text("reduction") == "none", "it has a reduction");
  const auto depth = tuple_size(s);
  const auto rows = row_numbers(s).ints();
  const auto shape = s.x->static_shape();
  const auto count = strides_of(s, depth).front() * s.size(0);
  require(rows && shape && count <= max_table_size,
          "its indices or sizes are only known at run time");
  Ints sources = counting(0, count);
  std::int64_t next = count;
  for (const auto row : rows.value_or(Ints{})) sources[static_cast<std::size_t>(row)] = next++;
  const Value all = s.b.concat({as_rows(s, s.x, depth), as_rows(s, s.input(2), depth)});
  return reshaped(Op("Gather", {all, s.ints(sources)}), s.ints(shape.value_or(Ints{})));
}

Results trilu(Site& s) {
  require(s.dtype() != DType::string, "its elements are no numbers");
  const Expr diagonal = formulas::diagonal_of(s.x);
  const Value k = s.input(1) ? s.input(1) : s.b.integer(0);
  const Expr outside = s.integer("upper", 1) != 0 ? diagonal < k : diagonal > k;
  return s.dtype() == DType::boolean ? And(Not(outside), s.x) : Where(outside, 0, s.x);
}

// Kernels exist for a few combinations of the three types, and all-int64 is one.
Results one_hot_in_int64(Site& s) {
  const Values inputs{s.x.to(DType::int64), s.input(1).to(DType::int64), s.ints({0, 1})};
  return Op("Gather", {s.input(2), s.b.copy(s.node, inputs)});
}

Results one_hot_by_equal(Site& s) {
  const auto depth = static_cast<std::int64_t>(
      std::clamp(s.input(1)->uniform().value_or(0), 0.0, max_table_size + 1.0));
  require(s.version() >= 11 && depth > 0 && depth <= max_table_size,
          "its depth is only known at run time");
  const auto axis = s.integer("axis") < 0 ? s.integer("axis") + s.rank() + 1 : s.integer("axis");
  require(axis >= 0 && axis <= s.rank(), "its axis is out of range");
  const Expr given = s.x.to(DType::int64).unsqueeze({axis});
  const Expr index = Where(given < 0, given + depth, given);
  const Expr classes =
      along(s.b, {.dtype = DType::int64, .ints = counting(0, depth)}, axis, s.rank() + 1);
  return Op("Gather", {s.input(2), Equal(index, classes).to(DType::int64)});
}

Results non_zero_of_bool(Site& s) {
  require_form(s.dtype() != DType::boolean && s.dtype() != DType::string,
               "its input is bool already, or text");
  require_form(s.x->rank() != 0, "its input is a scalar");
  return s.b.copy(s.node, {s.b.cast(s.x, DType::boolean)});
}

// NonZero gives one row a dimension, so none for a scalar.
Results non_zero_of_scalar(Site& s) {
  require_form(s.x->rank() == 0, "its input is no scalar");
  const Value one_row = s.b.copy(s.node, {s.b.reshape(s.x, s.b.ints({1}))});
  return s.b.slice(one_row, s.b.ints({0}), s.b.ints({0}), {0});
}

Results eye_like(Site& s) {
  require(is_ordinary(s.node.output().dtype()), "the type of its result is not known");
  return Equal(formulas::diagonal_of(s.x), s.integer("k")).to(s.node.output().dtype());
}

Results compress(Site& s) {
  const Value kept = s.b.squeeze(s.b.op("NonZero", {s.input(1)}), {0});
  const bool has_axis = s.node.has_attr("axis");
  return Gather(has_axis ? s.x : Expr(s.b, s.b.flatten(s.x)), kept, s.integer("axis"));
}

Results reverse_sequence(Site& s) {
  const auto time = s.integer("time_axis");
  require(s.rank() > 1 && (time == 0 || time == 1), "its axis is out of range");
  const Expr steps = Op("Range", {0, Expr(s.b, folded(s.b, s.x.size(time).squeeze({0}))), 1})
                         .unsqueeze({1 - time});
  const Expr lengths = s.input(1).unsqueeze({time});
  const Expr sources =
      Where(steps < lengths, lengths - 1 - steps, steps).unsqueeze(counting(2, s.rank()));
  return Op("GatherElements", {s.x, Op("Expand", {sources, folded(s.b, s.b.shape(s.x))})},
            {{"axis", time}});
}

}  // namespace onnx_fix::passes::lowerings
