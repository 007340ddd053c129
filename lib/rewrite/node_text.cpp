#include "lib/rewrite/node_text.h"

#include <fmt/ranges.h>

namespace onnx_fix {
namespace {

std::string attribute_value_text(Node node, const std::string& name) {
  const auto value = node.attr(name);
  if (!value) return "...";
  if (const auto* text = std::get_if<std::string>(&*value)) return fmt::format("\"{}\"", *text);
  const auto* number = std::get_if<std::int64_t>(&*value);
  if (number != nullptr && node.domain().empty() && (name == "to" || name == "dtype")) {
    return fmt::to_string(dtype_from_onnx(*number));
  }
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, *value);
}

}  // namespace

NodeText node_text(Node node) {
  NodeText text{.op = node.domain().empty() ? std::string(node.op())
                                            : fmt::format("{}::{}", node.domain(), node.op())};
  for (const auto& name : node.attr_names()) {
    text.attributes += fmt::format("{}{}={}", text.attributes.empty() ? "" : ", ", name,
                                   attribute_value_text(node, name));
  }
  for (const Value input : node.inputs()) text.inputs.emplace_back(input.name());
  for (const Value output : node.outputs()) text.outputs.emplace_back(output.name());
  return text;
}

}  // namespace onnx_fix
