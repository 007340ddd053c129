#include "passes/support/reshaping.h"

#include <algorithm>

#include "passes/support/formulas.h"

namespace onnx_fix::passes::formulas {
namespace {

bool has_no_zero(const std::optional<Ints>& sizes) {
  return sizes && std::ranges::count(*sizes, 0) == 0;
}

}  // namespace

Expr reshaped(Expr value, Value shape) {
  Builder& b = value.builder();
  if (b.opset() >= 14 || has_no_zero(shape.ints()) || has_no_zero(value->static_shape()))
    return {b, b.reshape(value, shape)};
  // An empty value first gets a 0 wherever the result has one, for the Reshape to keep.
  const Expr zeros_and_ones = Where(Expr(b, shape) > 0, b.integer(1), 0);
  return Op("Reshape", {Op("Expand", {b.flatten(value), zeros_and_ones}), shape});
}

Expr reshaped(Site& s, Expr value, std::int64_t kept, const Values& sizes) {
  Ints shape(static_cast<std::size_t>(kept), 0);
  bool has_zero = false;
  for (const Value size : sizes) {
    shape.push_back(size.ints().value_or(Ints{-1}).front());
    has_zero |= shape.back() == 0;
  }
  const auto open = std::ranges::count(shape, -1);
  const bool keeps_fixed_sizes =
      std::ranges::all_of(counting(0, kept), [&](auto axis) { return value->dim(axis) > 0; });
  if (!has_zero && open <= 1 &&
      (open == 0 || keeps_fixed_sizes || s.may_assume("its input is never empty"))) {
    return Op("Reshape", {value, shape});
  }
  Values all;
  for (const auto axis : counting(0, kept)) all.push_back(value.size(axis));
  all.insert(all.end(), sizes.begin(), sizes.end());
  return reshaped(value, folded(s.b, s.b.concat(all)));
}

Expr size_of_axes(Expr value, const Ints& axes) {
  if (axes.empty()) return {value.builder(), value.builder().ints({1})};
  Expr product = value.size(axes.front());
  for (std::size_t i = 1; i < axes.size(); ++i) product = product * value.size(axes[i]);
  return product;
}

}  // namespace onnx_fix::passes::formulas
