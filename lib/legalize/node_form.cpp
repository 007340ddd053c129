#include "lib/legalize/node_form.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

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

bool is_foldable(Node node) {
  return node.schema() != nullptr && node.subgraphs().empty() && !node.op().starts_with("Random") &&
         !node.is("Bernoulli") && !node.is("Multinomial") && !node.is("DequantizeLinear");
}

bool is_made_of_constants(Value value, int depth) {
  if (!value || value.is_stored_constant() || value.constant()) return true;
  return depth > 0 && is_foldable(value.producer()) &&
         std::ranges::all_of(value.producer().inputs(),
                             [&](Value input) { return is_made_of_constants(input, depth - 1); });
}

/// Whether it may be a list of sizes, and is no tensor that was made from one.
bool holds_few_numbers(Value value) {
  constexpr std::int64_t most = 64;
  if (const auto shape = value.static_shape()) {
    std::int64_t count = 1;
    for (const auto size : *shape) count = std::min(count * std::min(size, most + 1), most + 1);
    return count <= most;
  }
  const Node node = value.producer();
  return is_integer(value.dtype()) && value.rank() <= 1 && !node.is("Range") &&
         !node.is("ConstantOfShape") && !node.is("Expand") && !node.is("Tile");
}

bool follows_from_sizes(Value start) {
  // The search is cut short, so that time stays linear.
  constexpr std::size_t most_values = 512;
  std::set<const ValueData*> seen;
  for (Values open{start}; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    const Node node = value.producer();
    if (!value || value.is_stored_constant() || value.constant() || node.is("Shape") ||
        node.is("Size") || !seen.insert(value.data()).second)
      continue;
    if (!is_foldable(node) || !holds_few_numbers(value) || seen.size() > most_values) return false;
    std::ranges::copy(node.inputs(), std::back_inserter(open));
  }
  return true;
}

}  // namespace

std::string_view source_of(Value value) {
  if (!value) return "absent";
  if (value.is_stored_constant()) return "constant";
  if (value.is_initializer()) return "feedable";
  if (value.constant()) return "known";
  return follows_from_sizes(value) ? "sizes" : "data";
}

bool needs_no_device(Node node) {
  constexpr int depth = 5;
  return is_made_of_constants(node.output(), depth) || follows_from_sizes(node.output());
}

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
