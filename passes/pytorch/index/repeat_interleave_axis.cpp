// The export gives the input a new axis and expands it. A count that is only known at run time is
// put one place too early in the shape to expand to.
//   Expand(Unsqueeze(x, 1), [count, 1, 1])  ->  Expand(Unsqueeze(x, 1), [1, count, 1])

#include "passes/rule.h"

namespace onnx_fix::passes::repeat_interleave_axis {
namespace {

Outcome repair(Node expand, Rewriter& rw) {
  const Node unsqueeze = expand.input(0).producer();
  const Node shape = expand.input(1).producer();
  if (torch::call_head(expand).target != "aten.repeat_interleave.self_int" || !shape.is("Concat"))
    return no_match("not a repeat_interleave call with a computed shape");
  Ints new_axis = unsqueeze.is("Unsqueeze") ? unsqueeze.axes().value_or(Ints{}) : Ints{};
  for (auto& axis : new_axis) axis += axis < 0 ? expand.input(0).rank().value_or(0) : 0;

  // The shape is ones, the count, and ones; the optimizer drops a part that is empty.
  const Values parts = shape.inputs();
  if (parts.size() < 2 || parts.size() > 3)
    return no_match("the shape is not made of ones and a count");
  const auto before = parts.size() == 3 ? parts.front().ints() : Ints{};
  const Value count = parts[parts.size() - 2];
  auto after = parts.back().ints();
  if (!before || !after || after->empty() || count.ints() ||
      new_axis != Ints{std::ssize(*before) + 1}) {
    return no_match("the count is a constant, or is on the new axis");
  }
  const auto is_one = [](std::int64_t size) { return size == 1; };
  if (!std::ranges::all_of(*before, is_one) || !std::ranges::all_of(*after, is_one)) {
    return no_match("the other sizes are not all 1");
  }

  after->pop_back();
  const Value leading = rw.ints(Ints(before->size() + 1, 1));
  rw.set_input(expand, 1, rw.concat({leading, count, rw.ints(*after)}));
  return fixed("the count was applied to the wrong axis, which fails or repeats nothing");
}

}  // namespace

Rule rule() {
  return {.name = "repeat-interleave-axis",
          .summary = "repeat_interleave by a dynamic count expands the wrong axis",
          .evidence = Evidence::recorded_call,
          .changes_results = true,
          .ops = {"Expand"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::repeat_interleave_axis
