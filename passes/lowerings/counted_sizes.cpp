// Ways between dynamic sizes and ordinary numbers, for a runtime that keeps sizes symbolic.

#include "passes/lowerings/counted_sizes.h"

#include "lib/sizes/sizes.h"
#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {

Results mul_by_counted_size(Site& s) {
  const auto position = position_of_size_factor(s.node);
  if (!position || s.inputs() != s.node.inputs())
    throw OtherForm("neither factor is a dynamic size");
  Values factors = s.inputs();
  Value& size = factors[*position];
  const Value ones = s.b.full(s.b.flatten(size), 1, DType::int64);
  size = s.b.reduce("ReduceSum", ones, {0}, size.rank() == 1);
  return s.b.mul(factors[0], factors[1]);
}

std::optional<std::size_t> position_of_size_factor(Node product) {
  if (product.output().dtype() != DType::int64 || product.input_count() != 2) return std::nullopt;
  const Graph graph = product.graph();
  const sizes::Sizes& known = sizes::of(graph.model());
  if (known.elements(product.output())) return std::nullopt;
  for (const std::size_t position : {0U, 1U}) {
    const Value factor = product.input(position);
    const sizes::Dims elements = known.elements(factor).value_or(sizes::Dims{});
    if (elements.size() == 1 && factor.rank().value_or(2) <= 1 && elements.front().is_known() &&
        !elements.front().is_constant() && elements.front().lower() >= 0)
      return position;
  }
  return std::nullopt;
}

Results range_by_counting(Site& s) {
  require_form(counts_up_to_size(s.node) && s.inputs() == s.node.inputs(),
               "it does not count up to a dynamic size");
  const Expr ones(s.b, s.b.full((s.input(1) - s.x).unsqueeze({0}), 1, DType::int64));
  return Op("CumSum", {ones, 0}, {{"exclusive", 1}}) + s.x;
}

// A Range of floats gets its length from the data even where nothing else does. The fill is made
// with a size of 1 along each open axis, and a Gather repeats it once for each step of the Range.
Results fill_by_range(Site& s) {
  require_form(s.inputs() == s.node.inputs() && !s.inputs().empty(),
               "its inputs are being replaced");
  Builder& b = s.b;
  const Value shape = s.inputs().back();
  const sizes::Sizes& known = sizes::of(shape);
  const auto& result = known.dims(s.node.output());
  const auto length = shape.dim(0).value_or(-1);
  require_form(result && length > 0 && length <= std::ssize(*result) && !shape.constant(),
               "its shape is fixed, or of an unknown length");

  Ints smallest;
  Ints open_axes;
  for (std::int64_t axis = -length; axis < 0; ++axis) {
    const auto size = result->end()[axis].constant();
    smallest.push_back(size.value_or(1));
    if (size) continue;
    require_form(!s.node.is("Expand") || s.rank() < -axis || s.x->dim(axis) == 1,
                 "an axis that it expands may be longer than 1");
    open_axes.push_back(axis);
  }
  Values inputs = s.inputs();
  inputs.back() = b.ints(smallest);
  Value fill = b.copy(s.node, inputs);
  for (const std::int64_t axis : open_axes) {
    const Expr size = Op("Gather", {Expr(b, shape), axis + length}).to(DType::float64);
    const Expr zeros = (Op("Range", {0, size, 1}) < 0).to(DType::int32);
    fill = Gather(fill, zeros, axis + std::ssize(*result));
  }
  return fill;
}

bool counts_up_to_size(Node range) {
  if (range.output().dtype() != DType::int64 || range.input(2).uniform() != 1 ||
      range.input(0).rank() != 0 || range.input(1).rank() != 0)
    return false;
  const Graph graph = range.graph();
  const sizes::Sizes& known = sizes::of(graph.model());
  const sizes::Dims start = known.elements(range.input(0)).value_or(sizes::Dims{});
  const sizes::Dims end = known.elements(range.input(1)).value_or(sizes::Dims{});
  if (start.size() != 1 || end.size() != 1) return false;
  const sizes::Size count = end.front() - start.front();
  return count.is_known() && !count.is_constant() && count.lower() >= 0;
}

}  // namespace onnx_fix::passes::lowerings
