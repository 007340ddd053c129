#include "passes/pytorch/scatter/support/equal_updates.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lib/graph/traits.h"

namespace onnx_fix::passes::scatter {
namespace {

/// Bounds each search, which also ends it in a graph with a cycle.
constexpr std::size_t most_values = 64;

bool is_elementwise(Node node) {
  static constexpr auto ops = std::to_array<std::string_view>(
      {"Abs",      "Add",        "Cast", "Clip",        "Div",
       "Equal",    "Erf",        "Exp",  "Greater",     "GreaterOrEqual",
       "Identity", "LeakyRelu",  "Less", "LessOrEqual", "Log",
       "Max",      "Min",        "Mul",  "Neg",         "Not",
       "Pow",      "Reciprocal", "Relu", "Sigmoid",     "Sign",
       "Softplus", "Sqrt",       "Sub",  "Tanh",        "Where"});
  return node.domain().empty() && std::ranges::find(ops, node.op()) != ops.end();
}

/// The index before it was converted, reshaped or broadcast.
Value source_of(Value index) {
  for (std::size_t step = 0; step < most_values; ++step) {
    const Node node = index.producer();
    const bool keeps_numbers = node.is("Cast") || node.is("Expand") ||
                               has_trait(node, Trait::reshapes) ||
                               (node.is("Concat") && !node.input(1));
    if (!keeps_numbers) break;
    index = node.input(0);
  }
  return index;
}

std::int64_t axis_from_front(Node node) {
  const std::int64_t axis = node.int_attr("axis").value_or(0);
  return axis < 0 ? axis + node.input(0).rank().value_or(0) : axis;
}

bool is_looked_up(Value value, Node scatter) {
  const Node node = value.producer();
  const Value index = source_of(scatter.input(1));
  if (node.is("Gather") || node.is("GatherElements") || node.is("GatherND"))
    return source_of(node.input(1)) == index && axis_from_front(node) == axis_from_front(scatter);
  // The exporter subtracts the start of each plane from the positions of the maxima.
  const Value positions = index.producer().is("Sub") ? index.producer().input(0) : index;
  return node.is("MaxPool") && value == node.output() && source_of(positions) == node.output(1);
}

}  // namespace

bool updates_follow_from_index(Node scatter) {
  bool has_lookup = false;
  Values pending{scatter.input(2)};
  for (std::size_t next = 0; next < pending.size(); ++next) {
    const Value value = pending[next];
    const Node node = value.producer();
    if (!value || value.uniform() || value.rank() == 0) continue;
    if (is_looked_up(value, scatter)) {
      has_lookup = true;
    } else if (node.is("Expand") || has_trait(node, Trait::reshapes)) {
      pending.push_back(node.input(0));
    } else if (is_elementwise(node)) {
      for (const Value input : node.inputs()) pending.push_back(input);
    } else {
      return false;
    }
    if (pending.size() > most_values) return false;
  }
  return has_lookup;
}

}  // namespace onnx_fix::passes::scatter
