#include "passes/support/emptiness.h"

#include <algorithm>
#include <string_view>

#include "lib/sizes/sizes.h"

namespace onnx_fix::passes {
namespace {

/// torch.export calls the sizes that depend on data u0, u1 …
bool is_unbacked_size(const Dim& dim) {
  const std::string_view symbol = dim.symbol;
  return symbol.size() > 1 && symbol.front() == 'u' &&
         symbol.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

}  // namespace

bool is_empty(Value value) {
  const auto& shape = value.type().shape;
  return shape && std::ranges::any_of(*shape, [](const Dim& dim) { return dim.size == 0; });
}

bool may_be_empty(Value value) {
  if (is_empty(value)) return true;
  if (value.static_shape()) return false;
  const auto declared = value.declared_type();
  return (declared && declared->shape && std::ranges::any_of(*declared->shape, is_unbacked_size)) ||
         sizes::may_select_nothing(value);
}

bool may_reduce_nothing(Node reduce) {
  const Value x = reduce.input(0);
  const auto axes = reduce.axes();
  if (!axes || !may_be_empty(x)) return false;
  if (axes->empty()) return reduce.int_attr("noop_with_empty_axes") != 1;
  return std::ranges::any_of(*axes, [&](std::int64_t axis) {
    return x.dim(axis).value_or(0) == 0 && sizes::of(x).dim(x, axis).lower() < 1;
  });
}

Value reduce_or_else(Builder& b, Node reduce, double of_nothing) {
  const Value x = reduce.input(0);
  // If the 0 is on an axis that is not reduced, the result is empty and the choice does nothing.
  const Value nothing = b.equal(b.op("Size", {x}), b.integer(0));
  const Value instead = b.scalar(of_nothing, x.dtype());
  return b.where(nothing, instead, b.copy(reduce, {x}));
}

std::optional<Ints> declared_shape(Value value) {
  const auto declared = value.declared_type();
  if (!declared || !declared->shape) return std::nullopt;
  Ints sizes;
  for (const Dim& dim : *declared->shape) {
    if (!dim.size || *dim.size < 0) return std::nullopt;
    sizes.push_back(*dim.size);
  }
  return sizes;
}

std::optional<Ints> declared_empty_shape(Value value) {
  auto shape = declared_shape(value);
  return shape && std::ranges::count(*shape, 0) > 0 ? shape : std::nullopt;
}

}  // namespace onnx_fix::passes
