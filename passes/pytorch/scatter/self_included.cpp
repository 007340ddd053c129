// Old exporters ignore include_self=False, so the old value of a slot takes part in the reduction.
//   Scatter<r>(self, i, src)  ->  Scatter<r>(Scatter(self, i, neutral), i, src)

#include "passes/pytorch/scatter/support/intent.h"
#include "passes/rule.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_self_included {
namespace {

using namespace scatter;

bool has_fill(Node node, Reduction reduction) {
  const Node fill = fill_before(node);
  if (!fill) return false;
  // The exporter fills a max with a min. scatter-fill-finite checks the value that it fills with.
  if (reduction == Reduction::max && reduction_of(fill) == Reduction::min) return true;
  if (reduction == Reduction::min && reduction_of(fill) == Reduction::max) return true;
  const double neutral = neutral_element(reduction, node.input(0).dtype()).real(0);
  return reduction_of(fill) == Reduction::none &&
         fill.input(2).uniform().value_or(neutral) == neutral;
}

// Whether `self` is a constant that holds the neutral element wherever the index points, as it does
// once an optimizer has folded the fill into it.
bool is_already_cleared(Node node, Reduction reduction) {
  const Scatter scatter = operands(node);
  const double neutral = neutral_element(reduction, scatter.self.dtype()).real(0);
  if (scatter.self.uniform() == neutral) return true;
  const auto self = scatter.self.constant();
  const auto index = scatter.index.constant();
  if (!self || !index || self->dims.size() != index->dims.size()) return false;
  const auto rank = std::ssize(self->dims);
  for (std::int64_t i = 0; i < std::ssize(index->ints); ++i) {
    std::int64_t slot = 0;
    std::int64_t stride = 1;
    for (std::int64_t axis = rank - 1, rest = i; axis >= 0; --axis) {
      const auto size = self->dims[static_cast<std::size_t>(axis)];
      const auto count = index->dims[static_cast<std::size_t>(axis)];
      const bool is_scattered = axis == scatter.axis || axis == scatter.axis + rank;
      const auto at = is_scattered ? index->ints[static_cast<std::size_t>(i)] : rest % count;
      if (at < -size || at >= size) return false;
      slot += (at < 0 ? at + size : at) * stride;
      stride *= size;
      rest /= count;
    }
    if (self->real(static_cast<std::size_t>(slot)) != neutral) return false;
  }
  return true;
}

Outcome repair(Node node, Rewriter& rw) {
  const auto reduction = reduction_of(node).value_or(Reduction::none);
  if (!is_scatter(node) || reduction == Reduction::none) return no_match("it has no reduction");
  if (!node.is_as_exported()) return no_match("another rule has corrected it");
  const Intent intent = intent_of(node, rw);
  if (intent.include_self != false || intent.reduction.value_or(reduction) != reduction)
    return no_match("include_self=False was not asked for");
  // A glob in --assume may match the fill too.
  if (intent.evidence == Evidence::assumption && is_fill(node))
    return no_match("it only clears the slots for the next scatter");
  if (auto refused = refusal(node.input(0), reduction))
    return std::move(*refused).by(intent.evidence);
  if (has_fill(node, reduction) || is_already_cleared(node, reduction))
    return no_match("the slots are cleared first");

  rw.replace(node.output(), reduce(rw, operands(node), reduction, /*include_self=*/false));
  return fixed("include_self=False was ignored, so the old values take part").by(intent.evidence);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-self-included",
          .summary = "include_self=False was ignored by the exporter",
          .changes_results = true,
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_self_included
