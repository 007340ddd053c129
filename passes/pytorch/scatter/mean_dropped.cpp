// The exporter writes a scatter mean with reduction="none", so the last update to a slot wins.
//   ScatterElements(self, index, src)  ->  Where(count > 0, sum / count, self)

#include "passes/pytorch/scatter/support/intent.h"
#include "passes/rule.h"
#include "passes/support/scatter/building.h"

namespace onnx_fix::passes::scatter_mean_dropped {
namespace {

using namespace scatter;

/// The fill that stands for include_self=False, and not a scatter of zeros that the user wrote.
Node exporters_fill(Node node, const Rewriter& rw) {
  const Node fill = fill_before(node);
  if (reduction_of(fill) != Reduction::none || fill.input(2).uniform().value_or(0) != 0) return {};
  return fill && intent_of(fill, rw).reduction == Reduction::none ? Node{} : fill;
}

/// The TorchScript exporter refuses a mean, and expands the number in `scatter(0, index, 0.0)`.
bool is_users_clearing(Node fill) {
  return torch::has_torchscript_name(fill) || fill.input(2).producer().is("Expand");
}

Outcome repair(Node node, Rewriter& rw) {
  if (!is_scatter(node) || reduction_of(node) != Reduction::none)
    return no_match("not an overwrite");
  if (!node.is_as_exported()) return no_match("another rule has corrected it");
  Intent intent = intent_of(node, rw);
  const Node fill = exporters_fill(node, rw);
  // A sum that ignores `self` has a fill too, but then the scatter after it adds.
  const bool looks_like_mean = intent.is_named_reduce || (fill && !is_users_clearing(fill));
  if (intent.reduction ? intent.reduction != Reduction::mean : !looks_like_mean)
    return no_match("nothing shows that a mean was meant");
  if (is_fill(node) && !torch::recorded_call(node) && !intent.is_named_reduce)
    return no_match("it only clears the slots for the next scatter");

  if (!intent.include_self && (fill || fill_would_show(node))) intent.include_self = !fill;
  if (!intent.include_self) {
    return cannot_fix(
               "a mean was exported as an overwrite, and the file does not show whether it "
               "includes self")
        .by(intent.evidence)
        .hint(fmt::format("say which, with --assume '{}:include_self=true' or false",
                          display_name(node)));
  }
  if (!*intent.include_self && (node.input(2).uniform() || is_fill(node)))
    return no_match("the updates are equal, so an overwrite leaves their mean");
  if (auto refused = refusal(node.input(0), Reduction::mean))
    return std::move(*refused).by(intent.evidence);

  Scatter scatter = operands(node);
  if (fill && !*intent.include_self) scatter.self = fill.input(0);
  rw.replace(node.output(), mean(rw, with_matching_src(rw, scatter), *intent.include_self));
  return fixed("a mean was exported as an overwrite").by(intent.evidence);
}

}  // namespace

Rule rule() {
  return {.name = "scatter-mean-dropped",
          .summary = "A scatter mean was exported as an overwrite",
          .changes_results = true,
          .ops = {"ScatterElements"},
          .on_node = repair};
}

}  // namespace onnx_fix::passes::scatter_mean_dropped
