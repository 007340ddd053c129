#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axes {

std::vector<std::string_view> ops_with_axis_input() {
  return {"CumProd",      "CumSum",          "DFT",       "Pad",        "ReduceL1",  "ReduceL2",
          "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
          "ReduceSum",    "ReduceSumSquare", "Slice",     "Squeeze",    "Unsqueeze"};
}

std::vector<std::string_view> ops_with_axis() {
  std::vector<std::string_view> ops = ops_with_axis_input();
  ops.insert(ops.end(), {"ArgMax",
                         "ArgMin",
                         "CenterCropPad",
                         "Compress",
                         "Concat",
                         "ConcatFromSequence",
                         "DequantizeLinear",
                         "Flatten",
                         "Gather",
                         "GatherElements",
                         "Hardmax",
                         "LayerNormalization",
                         "LogSoftmax",
                         "LpNormalization",
                         "MeanVarianceNormalization",
                         "OneHot",
                         "QuantizeLinear",
                         "RMSNormalization",
                         "Resize",
                         "Scatter",
                         "ScatterElements",
                         "Softmax",
                         "Split",
                         "SplitToSequence",
                         "TensorScatter",
                         "TopK",
                         "Unique"});
  return ops;
}

std::optional<Slot> find_slot(const Schema* schema) {
  if (schema == nullptr) return std::nullopt;
  for (const std::string_view name : {"axes", "axis"}) {
    if (const auto position = schema->input_position(name)) return Slot{name, position};
    if (schema->attribute(name) != nullptr) return Slot{name, std::nullopt};
  }
  return std::nullopt;
}

const Schema* standard_schema(Node node) { return node.domain().empty() ? node.schema() : nullptr; }

Value axis_input(Node node) {
  const auto slot = find_slot(standard_schema(node));
  return slot && slot->position ? node.input(*slot->position) : Value{};
}

std::optional<std::int64_t> counted_rank(Node node, std::size_t count) {
  if (node.is("ConcatFromSequence")) return node.output().rank();
  if (node.is("Concat")) {
    for (const Value part : node.inputs()) {
      if (const auto rank = part.rank()) return rank;
    }
  }
  const auto rank = node.input(0).rank();
  // These two name axes of their output, which has one more for each.
  if (rank && (node.is("Unsqueeze") || node.is("OneHot"))) {
    return *rank + static_cast<std::int64_t>(count);
  }
  return rank;
}

std::optional<Ints> from_front(Ints axes, std::optional<std::int64_t> rank) {
  if (!rank) return std::nullopt;
  bool changed = false;
  for (std::int64_t& axis : axes) {
    if (axis < -*rank) return std::nullopt;
    if (axis < 0) {
      axis += *rank;
      changed = true;
    }
  }
  return changed ? std::optional(std::move(axes)) : std::nullopt;
}

}  // namespace onnx_fix::passes::axes
