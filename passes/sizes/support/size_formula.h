#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "passes/sizes/support/example.h"
#include "passes/sizes/support/size_builder.h"

namespace onnx_fix::passes {

/// A simple function of a size, as Python code computes it: `n - 1`, `1/n`, `1/sqrt(n)`.
struct SizeFormula {
  enum class Function : std::uint8_t { none, sqrt, log };
  /// The formula is `function(top / bottom)`, or its negative.
  sizes::Size top = 1;
  sizes::Size bottom = 1;
  Function function = Function::none;
  bool is_negated = false;

  [[nodiscard]] double at(const Example& example) const;
  /// Whether `build` can compute it in that type.
  [[nodiscard]] bool can_build(DType dtype) const;
  /// A vector of one element.
  Value build(SizeBuilder& sizes, Builder& b, DType dtype) const;
};

std::string format_as(const SizeFormula& formula);

/// The formulas of one size that give this number at the example, the simplest first.
std::vector<SizeFormula> formulas_giving(double number, DType dtype, sizes::Size size,
                                         const Example& example);

/// Whether a constant of that type may have been rounded from `exact`.
bool rounds_to(double exact, double number, DType dtype);

}  // namespace onnx_fix::passes
