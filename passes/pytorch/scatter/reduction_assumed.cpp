#include "passes/pytorch/scatter/support/intent.h"
#include "passes/pytorch/scatter/support/lowering.h"

namespace onnx_fix::passes::scatter_reduction_assumed {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const Assumption assumed = rw.assumed(node);
  const auto wanted = assumed.reduce ? parse_reduction(*assumed.reduce) : std::nullopt;
  if (!wanted || !is_scatter(node) || wanted == reduction_of(node) || is_fill(node))
    return no_match();
  // scatter-mean-dropped has had its turn, and knows more about include_self.
  if (wanted == Reduction::mean && node.is("ScatterElements") &&
      reduction_of(node) == Reduction::none) {
    return no_match();
  }
  if (auto refused = refusal(node.input(0), *wanted)) return *refused;

  const Node fill = node.is("ScatterND") ? Node{} : fill_before(node);
  const bool include_self = assumed.include_self.value_or(!fill);
  rw.replace(node.output(), as_elements(rw, node, [&](Scatter scatter) {
               if (fill && !include_self) scatter.self = fill.input(0);
               return reduce(rw, scatter, *wanted, include_self);
             }));
  return fixed("the reduction is \"{}\" where {} was meant",
               node.string_attr("reduction").value_or("none"), *assumed.reduce);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-reduction-assumed",
          .summary = "A scatter does not have the reduction that --assume gives",
          .evidence = Evidence::assumption,
          .changes_results = true,
          .ops = {"ScatterElements", "ScatterND"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_reduction_assumed
