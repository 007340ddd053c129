// For include_self=False the exporter first lowers the slots to the lowest finite number, which is
// then larger than an update of -inf.
//   Scatter<max>(Scatter<min>(self, i, lowest), i, src)
//     ->  Scatter<max>(Scatter(self, i, -inf), i, src)

#include "passes/rule.h"

#include "passes/pytorch/scatter/support/intent.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_fill_finite {
namespace {

using namespace scatter;

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction = reduction_of(node).value_or(Reduction::none);
  const bool is_max = reduction == Reduction::max;
  if (!is_scatter(node) || (!is_max && reduction != Reduction::min))
    return no_match("not a scatter max or min");
  const Node fill = fill_before(node);
  const auto start = fill.input(2).uniform();
  if (!start || !std::isfinite(*start) || !is_float(node.input(0).dtype()))
    return no_match("no fill with a finite number comes before it");

  const Intent intent = intent_of(node, rw);
  // A float16 converter may have clipped the number, but never below this.
  const bool has_exporters_form =
      reduction_of(fill) == (is_max ? Reduction::min : Reduction::max) &&
      (is_max ? -*start : *start) >= 1e4;
  if (intent.include_self.value_or(!has_exporters_form) ||
      intent.reduction.value_or(reduction) != reduction)
    return no_match("the fill is the user's own");

  Scatter scatter = operands(node);
  scatter.self = fill.input(0);
  rw.replace(node.output(), reduce(rw, scatter, reduction, /*include_self=*/false));
  auto outcome =
      fixed("the {} starts from {:g}, which hides an infinite update", reduction, *start);
  if (intent.evidence != Evidence::graph_form) return std::move(outcome).by(intent.evidence);
  return std::move(outcome).by(Evidence::guess).as(Severity::warning).unsafe();
}

}  // namespace

Rule rule() {
  return {.name = "scatter-fill-finite",
          .summary = "A scatter max or min starts from a finite number, not an infinite one",
          .changes_results = true,
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_fill_finite
