// Comparisons, logic, and the operators that select.

#include "passes/lowerings/lowerings.h"

namespace onnx_fix::passes::lowerings {
namespace {

/// An input from opset 11, and an attribute before. Null if there is none.
Expr clip_bound(const Site& s, std::size_t position, std::string_view attribute) {
  return s.node.has_attr(attribute) ? s.number(s.real(attribute)) : s.input(position);
}

}  // namespace

Results comparison_reversed(Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  return Op(s.node.is("Less") ? "Greater" : "Less", {s.input(1), s.x});
}

// Not(Less) would be true for NaN.
Results or_equal(Site& s) {
  const bool is_less = s.node.is("LessOrEqual");
  if (!is_float(s.dtype())) return Not(Op(is_less ? "Greater" : "Less", {s.x, s.input(1)}));
  return Or(Op(is_less ? "Less" : "Greater", {s.x, s.input(1)}), Equal(s.x, s.input(1)));
}

Results equal_by_less(Site& s) {
  require(s.version() >= 7 && (is_float(s.dtype()) || is_integer(s.dtype())),
          "its inputs have no order");
  const Expr differs = Or(s.x<s.input(1), s.x> s.input(1));
  return Not(is_float(s.dtype()) ? Or(Or(differs, IsNaN(s.x)), IsNaN(s.input(1))) : differs);
}

Results is_nan_by_equal(Site& s) { return Not(Equal(s.x, s.x)); }

Results is_nan_by_less(Site& s) {
  require(is_ordinary(s.dtype()), "its type may have no infinity");
  return Not(Or(s.x < 1, s.x > 0));
}

Results is_inf(Site& s) {
  require(is_ordinary(s.dtype()) && is_float(s.dtype()), "its type may have no infinity");
  const bool positive = s.integer("detect_positive", 1) != 0;
  const bool negative = s.integer("detect_negative", 1) != 0;
  if (!positive && !negative) return s.x > infinity;
  return Equal(positive && negative ? Abs(s.x) : s.x, positive ? infinity : -infinity);
}

Results logic_by_de_morgan(Site& s) {
  require(s.version() >= 7, "it does not broadcast as NumPy does");
  return Not(Op(s.node.is("Or") ? "And" : "Or", {Not(s.x), Not(s.input(1))}));
}

Results and_by_mul(Site& s) {
  return (s.x.to(DType::float32) * s.input(1).to(DType::float32)).to(DType::boolean);
}

Results xor_by_equal(Site& s) { return Not(Equal(s.x, s.input(1))); }
Results not_by_equal(Site& s) { return Equal(s.x, 0); }
Results not_by_less(Site& s) { return s.x.to(DType::float32) < 1; }

Results bitwise_of_bool(Site& s) {
  require_form(s.dtype() == DType::boolean, "its inputs are not bool");
  return s.b.op(s.node.op().substr(std::string_view("Bitwise").size()), s.inputs());
}

// A product with the mask turns the infinity that it should hide into NaN.
Results where_by_products(Site& s) {
  const DType dtype = s.input(1)->dtype();
  require(is_float(dtype) || is_integer(dtype), "its values are no numbers");
  const auto is_finite = [](Value value) { return std::isfinite(value.uniform().value_or(NAN)); };
  if (is_float(dtype) && !(is_finite(s.input(1)) && is_finite(s.input(2))))
    s.assume("its values are never infinite or NaN");
  const Expr mask = s.x.to(dtype);
  return mask * s.input(1) + (1 - mask) * s.input(2);
}

Results extreme_by_where(Site& s) {
  Expr result = s.x;
  for (std::size_t i = 1; i < s.inputs().size(); ++i) {
    const Expr other = s.input(i);
    // NaN in either operand is the result.
    if (is_float(s.dtype()) && std::isnan(other->uniform().value_or(NAN)))
      result = Where(IsNaN(other), other, result);
    result = Where(s.node.is("Min") ? other < result : other > result, other, result);
  }
  return result;
}

Results extreme_by_opposite(Site& s) {
  require(is_float(s.dtype()), "the lowest integer has no negative");
  std::vector<expr::Operand> negated;
  for (std::size_t i = 0; i < s.inputs().size(); ++i) negated.emplace_back(-s.input(i));
  return -Op(s.node.is("Min") ? "Max" : "Min", negated);
}

Results clip_by_extremes(Site& s) {
  Expr result = s.x;
  if (const Expr low = clip_bound(s, 1, "min")) result = Max(result, low);
  if (const Expr high = clip_bound(s, 2, "max")) result = Min(result, high);
  return result;
}

// high - Relu(high - x) would round a small x away, and x - excess would lose `high` beside a large
// one. So the result is a tent that falls to 0 at twice `high`, and a ramp that rises as it falls.
// Each difference that counts is between numbers within a factor of two, and so is exact.
Results clip_by_relu(Site& s) {
  const Expr high = clip_bound(s, 2, "max");
  const double limit = high->uniform().value_or(0);
  require(clip_bound(s, 1, "min")->uniform() == 0.0 && limit > 0 && std::isfinite(limit),
          "its bounds are not 0 and a positive constant");
  if (is_float(s.dtype())) s.assume("its input is never infinite");
  const Expr x = Relu(s.x);
  const Expr excess = Relu(x - high);
  return Relu(x - excess - excess) - (Relu(high - excess) - high);
}

Results equal_of_bool(Site& s) {
  require_form(s.dtype() == DType::boolean, "its inputs are no truth values");
  return Not(Op("Xor", {s.x, s.input(1)}));
}

Results where_of_bool(Site& s) {
  require_form(s.input(1)->dtype() == DType::boolean, "it selects no truth values");
  return Or(And(s.x, s.input(1)), And(Not(s.x), s.input(2)));
}

}  // namespace onnx_fix::passes::lowerings
