#include "passes/support/scatter/building.h"

#include <algorithm>
#include <limits>

#include "passes/support/reshaping.h"

namespace onnx_fix::passes::scatter {
namespace {

bool have_same_shape(const Type& a, const Type& b) {
  return a.shape && b.shape && std::ranges::equal(*a.shape, *b.shape, same_dim);
}

// The product of no sizes is 1, which not every runtime's ReduceProd knows.
Value product_of(Builder& rw, Value sizes) {
  return rw.reduce("ReduceProd", rw.concat({sizes, rw.ints({1})}), {}, true);
}

// Splits a value's axes in two at `split`, a vector of one element, and flattens each part.
Value as_matrix(Builder& rw, Value value, Value split) {
  if (const auto axis = split.ints()) {
    if (axis->front() == 1 && value.rank() == 2) return value;
    return rw.op("Flatten", {value}, {{"axis", axis->front()}});
  }
  const Value shape = rw.shape(value);
  const Value end = rw.ints({std::numeric_limits<std::int64_t>::max()});
  return formulas::reshaped({rw, value},
                            rw.concat({product_of(rw, rw.slice(shape, rw.ints({0}), split, {})),
                                       product_of(rw, rw.slice(shape, split, end, {}))}));
}

}  // namespace

std::optional<Outcome> refusal(Value self, Reduction reduction) {
  const DType dtype = self.dtype();
  if (dtype == DType::unknown) {
    return cannot_fix("a scatter with reduction {} needs repair, and its type is not known",
                      reduction);
  }
  const bool is_number = is_integer(dtype) || is_float(dtype);
  if (!is_number && (dtype != DType::boolean || reduction == Reduction::mean)) {
    return cannot_fix("a scatter with reduction {} cannot be built for {}", reduction, dtype);
  }
  return std::nullopt;
}

DType working_type(DType dtype) {
  if (is_float(dtype)) return dtype == DType::float64 ? dtype : DType::float32;
  return holds_exactly(DType::int32, dtype) ? DType::int32 : DType::int64;
}

Tensor neutral_element(Reduction reduction, DType dtype) {
  if (!is_ordinary(dtype)) dtype = DType::float32;
  if (reduction != Reduction::max && reduction != Reduction::min) {
    return Tensor::of_ints(dtype, {1}, {reduction == Reduction::prod ? 1 : 0});
  }
  const bool wants_lowest = reduction == Reduction::max;
  if (is_float(dtype)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return Tensor::of_reals(dtype, {1}, {wants_lowest ? -infinity : infinity});
  }
  if (is_unsigned(dtype) || dtype == DType::boolean) {
    return Tensor::of_ints(dtype, {1}, {wants_lowest ? 0 : -1});
  }
  const auto highest = std::numeric_limits<std::int64_t>::max() >> (64 - bit_width(dtype));
  return Tensor::of_ints(dtype, {1}, {wants_lowest ? -highest - 1 : highest});
}

Value trimmed_src(Builder& rw, const Scatter& scatter) {
  const auto sizes = scatter.index.static_shape();
  const Value ends = sizes ? rw.ints(*sizes) : rw.shape(scatter.index);
  const auto rank = scatter.index.rank();
  const Value starts =
      rank ? rw.ints(Ints(static_cast<std::size_t>(*rank), 0)) : rw.sub(ends, ends);
  return rw.slice(scatter.src, starts, ends, {});
}

Scatter with_matching_src(Builder& rw, Scatter scatter) {
  const Node stretch = look_through(scatter.index).producer();
  const Node measure = stretch.input(1).producer();
  const bool is_expanded_as_src = stretch.is("Expand") && measure.is("Shape") &&
                                  measure.attr_names().empty() &&
                                  look_through(measure.input(0)) == look_through(scatter.src);
  if (!is_expanded_as_src && !have_same_shape(scatter.index.type(), scatter.src.type())) {
    scatter.src = trimmed_src(rw, scatter);
  }
  return scatter;
}

Value row_targets(Builder& rw, const Scatter& scatter) {
  const auto rank = scatter.index.rank().value_or(0);
  Ints others;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (axis != scatter.axis && axis != scatter.axis + rank) others.push_back(axis);
  }
  const Value first = rw.slice(scatter.index, rw.ints(Ints(others.size(), 0)),
                               rw.ints(Ints(others.size(), 1)), others);
  return rw.cast(rw.flatten(first), DType::int64);
}

Value along_axis(Builder& rw, Value vector, const Scatter& scatter) {
  const auto after =
      scatter.axis < 0 ? -scatter.axis - 1 : scatter.index.rank().value_or(0) - scatter.axis - 1;
  Ints axes;
  for (std::int64_t axis = 1; axis <= after; ++axis) axes.push_back(axis);
  return rw.unsqueeze(vector, axes);
}

Value shape_with(Builder& rw, Value value, const Scatter& scatter, Value size) {
  const auto rank = scatter.index.rank().value_or(0);
  Values sizes;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const bool is_scattered = axis == scatter.axis || axis == scatter.axis + rank;
    sizes.push_back(is_scattered ? size : rw.dim(value, axis));
  }
  return rw.concat(sizes);
}

Value reduce(Builder& rw, const Scatter& scatter, Reduction reduction, bool include_self) {
  if (reduction == Reduction::mean) return mean(rw, scatter, include_self);
  Attrs attrs{{"axis", scatter.axis}};
  Value start = scatter.self;
  if (!include_self) {
    const DType dtype =
        (scatter.self.dtype() != DType::unknown ? scatter.self : scatter.src).dtype();
    // ConstantOfShape has no bfloat16 before opset 20.
    const Tensor neutral =
        neutral_element(reduction, dtype == DType::bfloat16 ? DType::float32 : dtype);
    const Value fill = rw.op("ConstantOfShape", {rw.shape(scatter.index)}, {{"value", neutral}});
    start = rw.op("ScatterElements", {start, scatter.index, rw.cast(fill, dtype)}, attrs);
  }
  // MNN overlooks a reduction that follows the axis.
  if (reduction != Reduction::none)
    attrs.insert(attrs.begin(), {"reduction", std::string(format_as(reduction))});
  return rw.op("ScatterElements", {start, scatter.index, scatter.src}, attrs);
}

Value as_elements(Builder& rw, Node node, const std::function<Value(const Scatter&)>& build) {
  if (!node.is("ScatterND")) return build(operands(node));
  const Value data = node.input(0);
  const Value tuples = rw.cast(node.input(1), DType::int64);
  const Value depth = rw.dim(tuples, -1);
  const Value matrix = as_matrix(rw, data, depth);

  Value rows = tuples;
  if (tuples.dim(-1) != 1) {
    // Looking the tuples up in a table of row numbers sees to negative indices and to bounds.
    const Value count = rw.squeeze(rw.dim(matrix, 0), {0});
    const Value numbers = rw.op("Range", {rw.integer(0), count, rw.integer(1)});
    const Value table =
        formulas::reshaped({rw, numbers}, rw.slice(rw.shape(data), rw.ints({0}), depth, {}));
    rows = rw.op("GatherND", {table, tuples});
  }
  if (rows != tuples || rows.rank() != 2) rows = rw.unsqueeze(rw.flatten(rows), {1});

  const auto rank = tuples.rank();
  const Value listed =
      rank ? rw.ints({*rank - 1}) : rw.sub(rw.shape(rw.shape(tuples)), rw.ints({1}));
  const Value updates = as_matrix(rw, node.input(2), listed);
  const Value result = build({matrix, rw.op("Expand", {rows, rw.shape(updates)}), updates, 0});
  return matrix == data ? result : formulas::reshaped({rw, result}, rw.shape(data));
}

}  // namespace onnx_fix::passes::scatter
