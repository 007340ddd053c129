// Axes that are known only at run time, for runtimes that take a computed shape.

#include "passes/lowerings/lowerings.h"
#include "passes/support/formulas.h"

namespace onnx_fix::passes::lowerings {
namespace {

std::int64_t count_fed_axes(const Site& s) {
  require(s.input(1) && !s.input(1).ints(), "");
  const auto count = s.input(1).dim(0).value_or(0);
  constexpr std::int64_t most_axes = 64;
  require(count > 0 && count <= most_axes, "even the number of its axes is not fixed");
  return count;
}

/// A matrix with 1 where an element of `rows` equals one of `columns`.
Value matches(Builder& b, const Ints& rows, Value columns) {
  const Value column = b.constant(Tensor::of_ints(DType::int64, {std::ssize(rows), 1}, rows));
  return b.where(b.equal(column, columns), b.integer(1), b.integer(0));
}

/// Numbers the axes that are not listed from 1, and gives 0 for the listed ones.
Value number_other_axes(Builder& b, Value axes, std::int64_t rank) {
  const Value positive = b.where(b.less(axes, b.integer(0)), b.add(axes, b.integer(rank)), axes);
  const Value listed =
      b.reduce("ReduceMax", matches(b, formulas::counting(0, rank), positive), {1}, false);
  const Value other = b.sub(b.integer(1), listed);
  return b.mul(b.op("CumSum", {other, b.integer(0)}), other);
}

Value squeezed(const Site& s, Value value) {
  const auto left = s.rank() - count_fed_axes(s);
  require(left >= 0, "it has more axes than its input");
  Builder& b = s.b;
  if (left == 0) return b.reshape(value, b.ints({}));
  const Value picks =
      matches(b, formulas::counting(1, left + 1), number_other_axes(b, s.input(1), s.rank()));
  return b.reshape(value, b.reduce("ReduceSum", b.mul(picks, b.shape(value)), {1}, false));
}

}  // namespace

Results squeeze_by_fed_axes(Site& s) { return squeezed(s, s.x); }

Results unsqueeze_by_fed_axes(Site& s) {
  Builder& b = s.b;
  const Value sources = number_other_axes(b, s.input(1), s.rank() + count_fed_axes(s));
  return b.reshape(s.x, b.op("Gather", {b.concat({b.ints({1}), b.shape(s.x)}), sources}));
}

Results reduce_then_squeeze(Site& s) {
  require(s.integer("keepdims") == 0, "");
  count_fed_axes(s);
  return squeezed(s, s.b.copy(s.node, s.inputs(), {{"keepdims", std::int64_t{1}}}));
}

}  // namespace onnx_fix::passes::lowerings
