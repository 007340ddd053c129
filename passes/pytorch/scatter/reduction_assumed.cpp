// The user says with --assume which reduction a scatter was meant to have.
//   Scatter(self, index, src)  ->  Scatter<reduction=assumed>(self, index, src)

#include "passes/pytorch/scatter/support/intent.h"
#include "passes/rule.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_reduction_assumed {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const Assumption assumed = rw.assumed(node);
  const auto wanted = assumed.reduce ? parse_reduction(*assumed.reduce) : std::nullopt;
  if (!wanted || !is_scatter(node)) return no_match("--assume gives it no reduction");
  if (wanted == reduction_of(node)) return no_match("it has the assumed reduction");
  if (is_fill(node)) return no_match("it only clears the slots for the next scatter");
  if (wanted == Reduction::mean && node.is("ScatterElements") &&
      reduction_of(node) == Reduction::none) {
    return no_match("scatter-mean-dropped repairs this, and knows more about include_self");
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
