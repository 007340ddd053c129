#include "passes/sizes/support/size_formula.h"

#include <fmt/format.h>

#include <cmath>

namespace onnx_fix::passes {

using sizes::Size;

double SizeFormula::at(const Example& example) const {
  const auto number = [&](Size size) {
    const auto value = example.value_of(size).constant();
    return value ? static_cast<double>(*value) : std::nan("");
  };
  double value = number(top) / number(bottom);
  if (function == Function::sqrt) value = std::sqrt(value);
  if (function == Function::log) value = std::log(value);
  return is_negated ? -value : value;
}

bool SizeFormula::can_build(DType dtype) const {
  return top.follows_from_inputs() && bottom.follows_from_inputs() &&
         (is_float(dtype) || (is_integer(dtype) && bottom == 1 && function == Function::none));
}

Value SizeFormula::build(SizeBuilder& sizes, Builder& b, DType dtype) const {
  const DType wide = is_half(dtype) ? DType::float32 : dtype;
  Value value = b.cast(sizes.size(top), wide);
  if (bottom != 1) value = b.div(value, b.cast(sizes.size(bottom), wide));
  if (function != Function::none)
    value = b.op(function == Function::sqrt ? "Sqrt" : "Log", {value});
  return b.cast(is_negated ? b.op("Neg", {value}) : value, dtype);
}

std::string format_as(const SizeFormula& formula) {
  const auto operand = [](Size size) {
    const bool is_plain =
        size.is_constant() || (size.atom() != nullptr && size.atom()->is_symbol());
    return is_plain ? format_as(size) : fmt::format("({})", size);
  };
  std::string text = formula.bottom == 1
                         ? format_as(formula.top)
                         : fmt::format("{}/{}", operand(formula.top), operand(formula.bottom));
  using enum SizeFormula::Function;
  if (formula.function != none) {
    text = fmt::format("{}({})", formula.function == sqrt ? "sqrt" : "log", text);
  } else if (formula.is_negated && formula.bottom == 1) {
    text = operand(formula.top);
  }
  return formula.is_negated ? "-" + text : text;
}

bool rounds_to(double exact, double number, DType dtype) {
  if (!is_float(dtype)) return exact == number;
  // A float64 constant may have been computed in float32.
  const double precision = dtype == DType::bfloat16 ? 4e-3 : dtype == DType::float16 ? 5e-4 : 3e-7;
  return std::abs(exact - number) <= precision * std::abs(number);
}

std::vector<SizeFormula> formulas_giving(double number, DType dtype, Size size,
                                         const Example& example) {
  using enum SizeFormula::Function;
  const Size n = size;
  std::vector<SizeFormula> formulas;
  const auto add_with_inverse = [&](Size top, Size bottom = 1,
                                    SizeFormula::Function function = none) {
    formulas.insert(formulas.end(), {{top, bottom, function}, {bottom, top, function}});
  };
  add_with_inverse(n);
  add_with_inverse(n, 1, sqrt);
  add_with_inverse(n - 1);
  add_with_inverse(n, n - 1);
  formulas.push_back({floor_divide(n, 2)});
  // For a smaller size, these would take in nearly every number that code has of its own.
  constexpr std::int64_t least_for_rarer = 6;
  if (example.value_of(n).constant() >= least_for_rarer) {
    for (const Size top : {n + 1, n - 2, n * 2, n * n}) add_with_inverse(top);
    for (const Size top : {n, n - 1}) add_with_inverse(top, 2);
    add_with_inverse(n - 1, 1, sqrt);
    formulas.push_back({n, 1, log});
  }
  for (SizeFormula& formula : formulas) formula.is_negated = number < 0;
  std::erase_if(formulas, [&](const SizeFormula& formula) {
    return !rounds_to(formula.at(example), number, dtype);
  });
  return formulas;
}

}  // namespace onnx_fix::passes
