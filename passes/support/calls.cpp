#include "passes/support/calls.h"

#include <algorithm>

#include "passes/support/formulas.h"

namespace onnx_fix::passes::calls {

Value behind(Value value, std::string_view op) {
  const Node node = value.producer();
  return node.is(op) && node.input(0) ? node.input(0) : value;
}

Outcome possibly_patched(std::string_view fault) {
  return cannot_fix("{}, and nodes that were added after the export may already correct that",
                    fault)
      .as(Severity::warning)
      .hint("compare the results with PyTorch's, or repair the file as it was exported");
}

Value log_add_exp(Builder& b, Value x, Value y) {
  const Expr first(b, x);
  // The difference of two equal infinities is NaN.
  return Max(first, y) + formulas::softplus_tail(Where(Equal(first, y), 0, Abs(first - y)));
}

Value divide_integers(Builder& b, Value dividend, Value divisor, bool round_down) {
  const auto known = divisor.ints();
  if (!known || std::ranges::count(*known, 0) > 0) {
    const Value is_zero = b.equal(divisor, b.scalar(0, divisor.dtype()));
    divisor = b.add(divisor, b.cast(is_zero, divisor.dtype()));
  }
  // Mod takes the divisor's sign, so subtracting it rounds down to a multiple of the divisor.
  if (round_down) dividend = b.sub(dividend, b.op("Mod", {dividend, divisor}));
  return b.div(dividend, divisor);
}

Moments moments(Builder& b, Value x, const Ints& axes) {
  const Value mean = b.reduce("ReduceMean", x, axes, true);
  const Value centred = b.sub(x, mean);
  return {.mean = mean, .variance = b.reduce("ReduceMean", b.mul(centred, centred), axes, true)};
}

Value inverse_deviation(Builder& b, Value variance, Node norm) {
  const double epsilon = static_cast<double>(norm.float_attr("epsilon").value_or(1e-5F));
  return Reciprocal(Sqrt(Expr(b, variance) + epsilon));
}

}  // namespace onnx_fix::passes::calls
