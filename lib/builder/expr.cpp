#include "lib/builder/expr.h"

#include <algorithm>
#include <stdexcept>

namespace onnx_fix::expr {

Expr Op(std::string_view op, const std::vector<Operand>& operands, const Attrs& attrs) {
  Builder* builder = nullptr;
  DType dtype = DType::unknown;
  for (const Operand& operand : operands) {
    if (operand.builder != nullptr) builder = operand.builder;
    if (operand.value.dtype() != DType::unknown) dtype = operand.value.dtype();
  }
  if (builder == nullptr) throw std::logic_error("a formula has no Expr among its operands");

  Values inputs;
  for (const auto& [unused, value, number] : operands) {
    if (number.dtype == DType::unknown) {
      inputs.push_back(value);
    } else {
      inputs.push_back(builder->constant(number.dims.empty() ? number.cast(dtype) : number));
    }
  }
  return {*builder, builder->op(op, inputs, attrs)};
}

}  // namespace onnx_fix::expr
