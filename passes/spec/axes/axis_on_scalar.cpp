// PyTorch treats a scalar as a vector of one element wherever a call names a dimension. ONNX does
// not.
//   Op<axis=0>(scalar)  ->  Reshape(Op<axis=0>(Reshape(scalar, [1])), [])

#include "passes/rule.h"

namespace onnx_fix::passes::axis_on_scalar {
namespace {

bool is_scalar(Value value) { return value.rank() == 0; }

bool names_only_axis(Node node) {
  std::optional<Ints> axes = Ints{node.int_attr("axis").value_or(0)};
  if (node.op().starts_with("Reduce")) axes = node.axes();
  if (node.is("CumSum")) axes = node.input(1).ints();
  return axes == Ints{0} || axes == Ints{-1};
}

/// The leading inputs that must all have the axis.
Values operands_of(Node node) {
  if (node.is("ScatterElements")) return node.inputs();
  if (node.is("GatherElements")) return {node.input(0), node.input(1)};
  return {node.input(0)};
}

Outcome repair(Node node, Rewriter& rw) {
  Values operands = operands_of(node);
  if (!node.schema() || std::ranges::none_of(operands, is_scalar))
    return no_match("no operand is a scalar");
  if (!names_only_axis(node)) return no_match("its axis is not 0 or -1");
  if (std::ranges::any_of(operands, [](Value v) { return v.rank().value_or(2) > 1; })) {
    return no_match("another operand has more than one dimension");
  }
  if (node.is("TopK") && node.input(1) && node.input(1).ints() != Ints{1})
    return no_match("k is not 1");

  const bool scalar_result = is_scalar(node.input(node.is("GatherElements") ? 1 : 0));
  Values inputs = node.inputs();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    // Unlike Unsqueeze, this still fails if an input was declared a scalar by mistake.
    if (is_scalar(operands[i])) inputs[i] = rw.reshape(operands[i], rw.ints({1}));
  }
  const Node lifted = rw.copy(node, inputs).producer();
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    const Value result = lifted.output(i);
    rw.replace(node.output(i), scalar_result ? rw.reshape(result, rw.ints({})) : result);
  }
  return fixed("works along an axis of a scalar, which has none");
}

}  // namespace

Rule rule() {
  return {.name = "axis-on-scalar",
          .summary = "An operator works along axis 0 or -1 of a scalar",
          .ops = {"ArgMax",          "ArgMin",          "CumSum",          "GatherElements",
                  "Hardmax",         "LogSoftmax",      "LpNormalization", "ReduceL1",
                  "ReduceL2",        "ReduceLogSum",    "ReduceLogSumExp", "ReduceMax",
                  "ReduceMean",      "ReduceMin",       "ReduceProd",      "ReduceSum",
                  "ReduceSumSquare", "ScatterElements", "Softmax",         "TopK"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_on_scalar
