// Some runtimes do not normalise axes that are fed at run time.
//   Op(x, axes)  ->  Op(x, Where(axes < 0, axes + rank, axes))

#include "passes/rule.h"
#include "passes/support/axis_operand.h"

namespace onnx_fix::passes::axis_negative_at_runtime {
namespace {

/// Whether this is `Where(axes < 0, …, axes)`.
bool is_normalised(Value input) {
  const Node where = input.producer();
  const Node less = where.input(0).producer();
  return where.is("Where") && less.is("Less") && less.input(0) == where.input(2) &&
         less.input(1).uniform() == 0.0;
}

Value build_rank(Node node, Value input, Rewriter& rw) {
  const auto known = node.input(0).rank();
  const Value rank = known ? rw.integer(*known) : rw.op("Size", {rw.shape(node.input(0))});
  return node.is("Unsqueeze") ? rw.add(rank, rw.op("Size", {input})) : rank;
}

Outcome repair(Node node, Rewriter& rw) {
  const auto slot = axes::find_slot(axes::standard_schema(node));
  if (!slot || !slot->position) return no_match("its axes are not an input");
  const Value input = node.input(*slot->position);
  if (!input || input.constant() || input.dim(0) == 0 || is_normalised(input))
    return no_match("its axes are constant, empty or already normalised");
  if (!is_integer(input.dtype())) return cannot_fix("the type of its {} is not known", slot->name);

  const Expr given(rw, input);
  const Expr shifted = given + rw.cast(build_rank(node, input, rw), input.dtype());
  // An axis below -rank stays as it is, so that the runtime still refuses it.
  rw.set_input(node, *slot->position, Where(given < 0, Where(shifted < 0, given, shifted), given));
  return fixed("gets its {} at run time, and may get a negative one", slot->name);
}

}  // namespace

Rule rule() {
  return {.name = "axis-negative-at-runtime",
          .summary = "Axes that are fed at run time may be negative",
          .severity = Severity::warning,
          .evidence = Evidence::runtime,
          .opt_in = true,
          .ops = axes::ops_with_axis_input(),
          .on_node = repair};
}

}  // namespace onnx_fix::passes::axis_negative_at_runtime
