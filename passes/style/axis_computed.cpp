// Some runtimes need constant axes, even where the computed ones never change.
//   Op(x, Reshape(1, [-1]))  ->  Op(x, [1])

#include "passes/rule.h"
#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_computed {
namespace {

Outcome repair(Node node, Rewriter& rw) {
  const auto slot = axes::find_slot(axes::standard_schema(node));
  if (!slot || !slot->position) return no_match("its axes are not an input");
  const Value input = node.input(*slot->position);
  // An input of a function stays one, even where all calls pass the same constant.
  if (!input.producer() || input.producer().is("Constant"))
    return no_match("its axes are not computed");
  const auto value = input.constant();
  if (!value || !is_integer(value->dtype)) return no_match("its axes are only known at run time");

  rw.set_input(node, *slot->position, rw.constant(*value));
  return fixed("computes its {} at run time, though the result is always {}", slot->name, *value);
}

}  // namespace

Rule rule() {
  return {.name = "axis-computed",
          .summary = "Axes are computed from constants, where some runtimes need a constant",
          .plural = "computed axes",
          .severity = Severity::note,
          .ops = axes::ops_with_axis_input(),
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_computed
