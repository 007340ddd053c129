#include "passes/spec/types/integer_extremes.h"

#include <cstddef>

namespace onnx_fix::passes {

Value extreme_by_where(Node node, const Values& inputs, Builder& builder) {
  const DType dtype = node.input(0).dtype();
  const bool is_extreme = node.is("Max") || node.is("Min") || node.is("Clip") || node.is("Relu");
  // Where came with opset 9, and up to opset 10 the bounds of a Clip are float attributes.
  if (!is_extreme || (dtype != DType::int32 && dtype != DType::int64) || builder.opset() < 9 ||
      !node.attr_names().empty()) {
    return {};
  }
  Values operands = inputs;
  if (node.is("Relu")) operands.push_back(builder.scalar(0, dtype));
  Value result = operands.front();
  for (std::size_t i = 1; i < operands.size(); ++i) {
    const Value other = operands[i];
    if (!other) continue;
    const bool smaller_wins = node.is("Min") || (node.is("Clip") && i == 2);
    const Value wins = smaller_wins ? builder.less(other, result) : builder.less(result, other);
    result = builder.where(wins, other, result);
  }
  return result == operands.front() ? builder.op("Identity", {result}) : result;
}

}  // namespace onnx_fix::passes
