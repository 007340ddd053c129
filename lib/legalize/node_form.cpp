#include "lib/legalize/node_form.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "lib/legalize/profile.h"

namespace onnx_fix {
namespace {

std::string input_form(Value input) {
  if (!input) return {};
  Type type = input.type();
  // The names of sizes differ from file to file.
  if (type.shape) std::ranges::for_each(*type.shape, [](Dim& dim) { dim.symbol.clear(); });
  if (!input.is_stored_constant()) return format_as(type);
  constexpr std::size_t most_listed = 8;
  const auto elements = input.ints();
  return elements && elements->size() <= most_listed ? fmt::format("{} = {}", type, *elements)
                                                     : fmt::format("constant {}", type);
}

}  // namespace

std::string attribute_text(Node node, const std::string& name) {
  auto value = node.attr(name);
  const auto* formal = node.schema() != nullptr ? node.schema()->attribute(name) : nullptr;
  if (!value && !node.has_attr(name) && formal != nullptr) value = formal->default_value;
  return value ? std::visit([](const auto& held) { return fmt::format("{}", held); }, *value) : "";
}

std::vector<std::string> input_forms(Node node) {
  std::vector<std::string> forms;
  for (const Value input : node.inputs()) forms.push_back(input_form(input));
  return forms;
}

bool is_left_by_exporter(Node node) {
  const std::string_view domain = node.domain();
  // Older exports have them in ONNX's own domain, where its checker lets them pass.
  return domain.starts_with("org.pytorch.") || domain == "aten" || domain == "prim" ||
         node.is("ATen") || node.is("ConstantFill") || node.is("GivenTensorFill") ||
         node.is("GRUUnit");
}

bool feeds(Node node, std::string_view op) {
  return std::ranges::any_of(node.outputs(), [&](Value output) {
    return std::ranges::any_of(output.uses(),
                               [&](Use use) { return qualified_op(use.node) == op; });
  });
}

}  // namespace onnx_fix
