#include "lib/graph/traits.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <unordered_map>

namespace onnx_fix {
namespace {

std::unordered_map<std::string_view, Arithmetic> make_arithmetic_table() {
  std::unordered_map<std::string_view, Arithmetic> table;
  const auto add = [&](Arithmetic kind, std::initializer_list<std::string_view> ops) {
    for (const auto op : ops) table.emplace(op, kind);
  };
  add(Arithmetic::moves, {"CenterCropPad", "Compress",
                          "Concat",        "ConstantOfShape",
                          "DepthToSpace",  "Expand",
                          "EyeLike",       "Flatten",
                          "Gather",        "GatherElements",
                          "GatherND",      "Identity",
                          "MaxUnpool",     "OneHot",
                          "Pad",           "Reshape",
                          "Resize",        "ReverseSequence",
                          "Scatter",       "ScatterElements",
                          "ScatterND",     "Shape",
                          "Size",          "Slice",
                          "SpaceToDepth",  "Split",
                          "Squeeze",       "TensorScatter",
                          "Tile",          "Transpose",
                          "Trilu",         "Unsqueeze",
                          "Upsample",      "Where"});
  add(Arithmetic::selects, {"ArgMax",
                            "ArgMin",
                            "Clip",
                            "Equal",
                            "GlobalMaxPool",
                            "Greater",
                            "GreaterOrEqual",
                            "Hardmax",
                            "IsInf",
                            "IsNaN",
                            "Less",
                            "LessOrEqual",
                            "Max",
                            "MaxPool",
                            "Min",
                            "NonZero",
                            "ReduceMax",
                            "ReduceMin",
                            "Relu",
                            "Sign",
                            "ThresholdedRelu",
                            "TopK",
                            "Unique"});
  add(Arithmetic::wraps,
      {"Add", "Col2Im", "Conv", "ConvTranspose", "CumProd", "CumSum", "Einsum", "Gemm", "MatMul",
       "Mul", "Neg", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Sub", "Sum"});
  add(Arithmetic::integral,
      {"Abs", "AveragePool", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor",
       "Ceil", "Div", "Floor", "Mod", "PRelu", "Pow", "Range", "ReduceL1", "Round"});
  add(Arithmetic::width_bound,
      {"BitCast", "Cast", "CastLike", "ConvInteger", "DequantizeLinear", "DynamicQuantizeLinear",
       "ImageDecoder", "MatMulInteger", "QLinearConv", "QLinearMatMul", "QuantizeLinear"});
  return table;
}

}  // namespace

Arithmetic arithmetic_of(Node node) {
  static const auto table = make_arithmetic_table();
  const auto found = table.find(node.op());
  if (found == table.end()) return Arithmetic::real;
  if (node.is("Resize") || node.is("Upsample")) {
    if (node.string_attr("mode").value_or("nearest") != "nearest") return Arithmetic::real;
  }
  if (node.op().starts_with("Scatter")) {
    const auto reduction = node.string_attr("reduction").value_or("none");
    if (reduction == "max" || reduction == "min") return Arithmetic::selects;
    if (reduction != "none") return Arithmetic::wraps;
  }
  return found->second;
}

const std::vector<std::string_view>& operators_with(Trait trait) {
  // In the order of the enumeration.
  static const std::array<std::vector<std::string_view>, 5> lists{{
      {"Expand", "Flatten", "Gather", "GatherElements", "GatherND", "Identity", "Reshape", "Slice",
       "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"},
      {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"},
      {"ArgMax", "ArgMin", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Hardmax",
       "IsInf", "Less", "LessOrEqual", "Mod", "NonZero", "Round", "TopK", "Unique"},
      {"CumProd", "CumSum", "ReduceProd", "ReduceSum"},
      {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
       "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
  }};
  return lists.at(static_cast<std::size_t>(trait));
}

bool has_trait(std::string_view op, Trait trait) {
  return std::ranges::count(operators_with(trait), op) > 0;
}

}  // namespace onnx_fix
