#include "lib/builder/expr.h"

#include <stdexcept>

namespace onnx_fix::expr {

Expr Op(std::string_view op, const std::vector<Operand>& operands, const Attrs& attrs) {
  Builder* builder = nullptr;
  Value last;
  for (const Operand& operand : operands) {
    if (operand.builder != nullptr) builder = operand.builder;
    if (operand.value) last = operand.value;
  }
  if (builder == nullptr) throw std::logic_error("a formula has no Expr among its operands");

  Values inputs;
  for (const auto& [unused, value, number] : operands) {
    if (number.dtype == DType::unknown) {
      inputs.push_back(value);
    } else if (!number.dims.empty()) {
      inputs.push_back(builder->constant(number));
    } else if (last.dtype() != DType::unknown) {
      inputs.push_back(builder->constant(number.cast(last.dtype())));
    } else {
      inputs.push_back(builder->op("CastLike", {builder->constant(number), last}));
    }
  }
  return {*builder, builder->op(op, inputs, attrs)};
}

}  // namespace onnx_fix::expr
