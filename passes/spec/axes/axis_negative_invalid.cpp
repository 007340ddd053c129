// A permutation may never be negative, and neither may these axes before opset 11.
//   Transpose<perm=[0, -1, 1]>(x)  ->  Transpose<perm=[0, 2, 1]>(x)

#include "passes/rule.h"

#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_negative_invalid {
namespace {

constexpr int negative_axes_since = 11;

Outcome repair(Node node, Rewriter& rw) {
  const bool transposes = node.is("Transpose");
  if (!node.domain().empty() || (!transposes && rw.opset() >= negative_axes_since)) {
    return no_match("a negative axis is allowed here");
  }
  const bool single = node.is("Flatten");
  const char* name = transposes ? "perm" : (single ? "axis" : "axes");
  const Ints before =
      single ? Ints{node.int_attr(name).value_or(1)} : node.ints_attr(name).value_or(Ints{});
  if (before.empty() || std::ranges::min(before) >= 0) return no_match("no axis is negative");

  const std::int64_t lowest = std::ranges::min(before);
  const auto rank = transposes ? std::optional<std::int64_t>(std::ssize(before))
                               : axes::counted_rank(node, before.size());
  if (!rank) {
    return cannot_fix("{} holds {}, which opset {} does not allow, and the rank is not known", name,
                      lowest, rw.opset());
  }
  const auto after = axes::from_front(before, rank);
  if (!after) return no_match("an axis is out of range");
  rw.set_attr(node, name, single ? AttrValue(after->front()) : AttrValue(*after));
  return fixed("{} holds {}, and may not be negative at opset {}", name, lowest, rw.opset());
}

}  // namespace

Rule rule() {
  return {.name = "axis-negative-invalid",
          .summary = "An axis is negative where the operator does not allow it",
          .ops = {"Flatten", "Squeeze", "Transpose", "Unsqueeze"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_negative_invalid
