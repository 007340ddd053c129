// While it is being exported, PyTorch Geometric fills the slots with the least update before it
// takes their maximum. The fill is itself a maximum with the zeros, so negative maxima become 0.
//   Scatter<max>(Scatter<max>(zeros, i, min(src)), i, src)
//     ->  Scatter<max>(Scatter(zeros, i, min(src)), i, src)

#include "passes/rule.h"

#include "passes/support/scatter/scatter.h"

namespace onnx_fix::passes::scatter_zeros_included {
namespace {

using namespace scatter;

/// The value behind the nodes that broadcast one number, including an addition to zeros.
Value before_broadcast(Value value) {
  constexpr int most_steps = 8;
  for (int step = 0; step < most_steps; ++step) {
    value = look_through(value);
    const Node node = value.producer();
    if (node.is("Add") && node.input(0).uniform() == 0) {
      value = node.input(1);
    } else if (node.is("Expand") || node.is("Cast") || has_trait(node, Trait::reshapes) ||
               (node.is("Add") && node.input(1).uniform() == 0)) {
      value = node.input(0);
    } else {
      break;
    }
  }
  return value;
}

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction = reduction_of(node);
  if (!is_scatter(node) || (reduction != Reduction::max && reduction != Reduction::min))
    return no_match("not a scatter max or min");
  if (!torch::is_exported(node)) return no_match("PyTorch did not export it");
  const Node fill = look_through(node.input(0)).producer();
  if (!fill.is("ScatterElements") || reduction_of(fill) != reduction ||
      operands(fill).axis != operands(node).axis ||
      look_through(fill.input(1)) != look_through(node.input(1)) ||
      look_through(fill.input(0)).uniform() != 0) {
    return no_match("no scatter of the same kind into zeros comes before it");
  }
  // As exported, such a fill has no effect, so it can only have been meant to overwrite.
  const Node extreme = before_broadcast(fill.input(2)).producer();
  if (!extreme.is(reduction == Reduction::max ? "ReduceMin" : "ReduceMax") ||
      extreme.axes() != Ints{} || look_through(extreme.input(0)) != look_through(node.input(2))) {
    return no_match("the scatter before it does not write the opposite extreme of the updates");
  }

  rw.set_attr(fill, "reduction", std::string("none"));
  return fixed("the {} includes the zeros that it starts from, so a {} result becomes 0",
               *reduction, reduction == Reduction::max ? "negative" : "positive");
}

}  // namespace

Rule rule() {
  return {.name = "scatter-zeros-included",
          .summary = "PyTorch Geometric's max or min aggregation includes its buffer of zeros",
          .evidence = Evidence::graph_form,
          .changes_results = true,
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_zeros_included
