#include "passes/spec/versions/neutral.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <variant>

namespace onnx_fix::passes::versions {
namespace {

bool holds_default(Node node, std::string_view name, const AttrValue& value) {
  for (int opset = newest_opset(node.domain()).value_or(0); opset > 0; --opset) {
    const Schema* schema = find_schema(node.op(), opset, node.domain());
    if (const auto* attribute = schema ? schema->attribute(name) : nullptr) {
      return attribute->default_value == value;
    }
  }
  return false;
}

/// The type that a quantisation gives when `output_dtype` does not say.
DType implied_output_dtype(Node node) {
  if (node.is("DequantizeLinear")) return node.input(1).dtype();
  return node.input(2) ? node.input(2).dtype() : DType::uint8;
}

}  // namespace

bool is_neutral(Node node, std::string_view name, const AttrValue& value) {
  // For these the default that came with the attribute is not the behaviour without it.
  if (node.is("RoiAlign") && name == "coordinate_transformation_mode") {
    return value == AttrValue("output_half_pixel");
  }
  if (node.is("Resize") && name == "coordinate_transformation_mode") {
    return value == AttrValue("asymmetric");
  }
  if (node.is("HammingWindow") && (name == "alpha" || name == "beta")) {
    return value == AttrValue((name == "alpha" ? 25.0F : 21.0F) / 46);
  }
  if ((node.is("Resize") && name == "nearest_mode") || (node.is("DFT") && name == "axis")) {
    return false;
  }

  if (holds_default(node, name, value)) return true;
  if (node.is("AveragePool") || node.is("LpPool") || node.is("MaxPool")) {
    const auto* steps = std::get_if<Ints>(&value);
    return name == "dilations" && steps && std::ranges::count(*steps, 1) == std::ssize(*steps);
  }
  if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) {
    if (name == "output_dtype")
      return value == AttrValue(static_cast<int>(implied_output_dtype(node)));
  }
  // These attributes affect only types that were introduced together with them.
  if (node.is("Cast") || node.is("CastLike") || node.is("QuantizeLinear")) {
    return name == "saturate" || name == "round_mode";
  }
  return node.is("Range") && name == "stash_type";
}

}  // namespace onnx_fix::passes::versions
