// The exporter flattens `dim` into a list of axes, even where it is None.
//   ReduceMean(x, Reshape(nothing, [-1]))  ->  ReduceMean(x)

#include "passes/rule.h"
#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_list_missing {
namespace {

Outcome repair(Node reduce, Rewriter& rw) {
  const Node flatten = axes::axis_input(reduce).producer();
  if (!flatten.is("Reshape") || flatten.input(0) || flatten.input(1).ints() != Ints{-1} ||
      reduce.int_attr("noop_with_empty_axes").value_or(0) != 0) {
    return no_match("its axes are not a Reshape without an input");
  }
  const auto call = torch::recorded_call(reduce);
  if (call && call->arg(1, "dim")) return no_match("the call has a dim");

  rw.set_input(reduce, 1, {});
  return fixed("dim=None became a Reshape without an input, where all axes were meant")
      .by(call ? Evidence::recorded_call : Evidence::graph_form);
}

}  // namespace

Rule rule() {
  return {.name = "axis-list-missing",
          .summary = "The axes of a mean with dim=None come from a Reshape without an input",
          .ops = {"ReduceMean"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_list_missing
