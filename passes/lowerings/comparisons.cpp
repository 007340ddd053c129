// Comparisons, logic, and the operators that select.

#include <cmath>
#include <limits>

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// An input from opset 11, and an attribute before. Null if there is none.
Value clip_bound(const Site& s, std::size_t position, std::string_view attribute) {
  return s.node.has_attr(attribute) ? s.number(s.real(attribute)) : s.input(position);
}

}  // namespace

Results comparison_reversed(Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  const bool is_less = s.node.op().starts_with("Less");
  const std::string op = std::string(is_less ? "Greater" : "Less") +
                         (s.node.op().ends_with("OrEqual") ? "OrEqual" : "");
  return s.b.op(op, {s.input(1), s.x});
}

// Not(Less) would be true for NaN.
Results or_equal(Site& s) {
  const bool is_less = s.node.is("LessOrEqual");
  if (!is_float(s.dtype())) return s.call("Not", s.b.op(is_less ? "Greater" : "Less", s.inputs()));
  const Value strict = s.b.op(is_less ? "Less" : "Greater", s.inputs());
  return s.b.op("Or", {strict, s.b.equal(s.x, s.input(1))});
}

Results equal_by_less(Site& s) {
  require(s.version() >= 7 && (is_float(s.dtype()) || is_integer(s.dtype())),
          "its inputs have no order");
  Builder& b = s.b;
  const Value below = b.less(s.x, s.input(1));
  Value differs = b.op("Or", {below, b.less(s.input(1), s.x)});
  for (const Value side : is_float(s.dtype()) ? s.inputs() : Values{})
    differs = b.op("Or", {differs, s.call("IsNaN", side)});
  return s.call("Not", differs);
}

Results is_nan_by_equal(Site& s) { return s.call("Not", s.b.equal(s.x, s.x)); }

Results is_nan_by_less(Site& s) {
  require(is_ordinary(s.dtype()), "its type may have no infinity");
  const Value below = s.b.less(s.x, s.number(1));
  return s.call("Not", s.b.op("Or", {below, s.b.less(s.number(0), s.x)}));
}

Results is_inf(Site& s) {
  require(is_ordinary(s.dtype()) && is_float(s.dtype()), "its type may have no infinity");
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const bool positive = s.integer("detect_positive", 1) != 0;
  const bool negative = s.integer("detect_negative", 1) != 0;
  if (!positive && !negative) return s.b.less(s.x, s.x);
  return s.b.equal(positive && negative ? s.call("Abs", s.x) : s.x,
                   s.number(positive ? infinity : -infinity));
}

Results logic_by_de_morgan(Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  return s.call("Not", s.b.op(s.node.is("Or") ? "And" : "Or",
                              {s.call("Not", s.x), s.call("Not", s.input(1))}));
}

Results and_by_mul(Site& s) {
  return s.b.cast(
      s.b.op("Mul", {s.b.cast(s.x, DType::float32), s.b.cast(s.input(1), DType::float32)}),
      DType::boolean);
}

Results xor_by_equal(Site& s) { return s.call("Not", s.b.equal(s.x, s.input(1))); }
Results not_by_equal(Site& s) { return s.b.equal(s.x, s.number(0)); }
Results not_by_less(Site& s) {
  return s.b.less(s.b.cast(s.x, DType::float32), s.b.scalar(1, DType::float32));
}

Results bitwise_of_bool(Site& s) {
  require(s.dtype() == DType::boolean, "");
  return s.b.op(s.node.op().substr(std::string_view("Bitwise").size()), s.inputs());
}

// A product with the mask turns the infinity that it should hide into NaN.
Results where_by_products(Site& s) {
  Builder& b = s.b;
  const DType dtype = s.input(1).dtype();
  require(is_float(dtype) || is_integer(dtype), "its values are no numbers");
  const auto is_finite = [](Value value) { return std::isfinite(value.uniform().value_or(NAN)); };
  if (is_float(dtype) && !(is_finite(s.input(1)) && is_finite(s.input(2))))
    s.assume("its values are never infinite or NaN");
  const Value mask = b.cast(s.x, dtype);
  const Value kept = b.mul(mask, s.input(1));
  return b.add(kept, b.mul(b.sub(b.scalar(1, dtype), mask), s.input(2)));
}

Results extreme_by_where(Site& s) {
  Builder& b = s.b;
  Value result = s.x;
  for (std::size_t i = 1; i < s.inputs().size(); ++i) {
    const Value other = s.input(i);
    // NaN in either operand is the result.
    if (is_float(s.dtype()) && std::isnan(other.uniform().value_or(NAN)))
      result = b.where(s.call("IsNaN", other), other, result);
    result =
        b.where(s.node.is("Min") ? b.less(other, result) : b.less(result, other), other, result);
  }
  return result;
}

Results extreme_by_opposite(Site& s) {
  require(is_float(s.dtype()), "the lowest integer has no negative");
  Values negated;
  for (const Value input : s.inputs()) negated.push_back(s.call("Neg", input));
  return s.call("Neg", s.b.op(s.node.is("Min") ? "Max" : "Min", negated));
}

Results clip_by_extremes(Site& s) {
  Value result = s.x;
  if (const Value low = clip_bound(s, 1, "min")) result = s.b.op("Max", {result, low});
  if (const Value high = clip_bound(s, 2, "max")) result = s.b.op("Min", {result, high});
  return result;
}

// high - Relu(high - Relu(x)) rounds as numbers of the size of `high` do, which is small enough for
// Relu6.
Results clip_by_relu(Site& s) {
  constexpr double highest = 8;
  const Value high = clip_bound(s, 2, "max");
  const double limit = high.uniform().value_or(0);
  require(clip_bound(s, 1, "min").uniform() == 0.0 && limit > 0 && limit <= highest,
          "its bounds are not 0 and a small number");
  return s.b.sub(high, s.call("Relu", s.b.sub(high, s.call("Relu", s.x))));
}

}  // namespace onnx_fix::passes::lowerings
