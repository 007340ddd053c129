// Axes that are known only at run time, for runtimes that take a computed shape.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

std::int64_t count_fed_axes(const Site& s) {
  require_form(s.input(1) && !s.input(1)->ints(), "its axes are not fed at run time");
  const auto count = s.input(1)->dim(0).value_or(0);
  constexpr std::int64_t most_axes = 64;
  require(count > 0 && count <= most_axes, "even the number of its axes is not fixed");
  return count;
}

/// A matrix with 1 where an element of `rows` equals one of `columns`.
Expr matches(const Ints& rows, Expr columns) {
  Builder& b = columns.builder();
  const Value column = b.constant(Tensor::of_ints(DType::int64, {std::ssize(rows), 1}, rows));
  return Where(Equal(column, columns), b.integer(1), 0);
}

/// Numbers the axes that are not listed from 1, and gives 0 for the listed ones.
Expr number_other_axes(Expr axes, std::int64_t rank) {
  const Expr positive = Where(axes < 0, axes + rank, axes);
  const Expr other = 1 - matches(counting(0, rank), positive).reduce("ReduceMax", {1}, false);
  return Op("CumSum", {other, 0}) * other;
}

Expr squeezed(const Site& s, Expr value) {
  const auto left = s.rank() - count_fed_axes(s);
  require(left >= 0, "it has more axes than its input");
  if (left == 0) return reshaped(value, s.ints({}));
  const Expr picks = matches(counting(1, left + 1), number_other_axes(s.input(1), s.rank()));
  return reshaped(value, (picks * s.b.shape(value)).reduce("ReduceSum", {1}, false));
}

}  // namespace

Results squeeze_by_fed_axes(Site& s) { return squeezed(s, s.x); }

Results unsqueeze_by_fed_axes(Site& s) {
  const Expr sources = number_other_axes(s.input(1), s.rank() + count_fed_axes(s));
  return reshaped(s.x, Op("Gather", {s.b.concat({s.ints({1}), s.b.shape(s.x)}), sources}));
}

Results reduce_then_squeeze(Site& s) {
  require_form(s.integer("keepdims") == 0, "it keeps its axes");
  count_fed_axes(s);
  return squeezed(s, {s.b, s.b.copy(s.node, s.inputs(), {{"keepdims", 1}})});
}

}  // namespace onnx_fix::passes::lowerings
